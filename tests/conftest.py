import logging
import os
import shutil

import pytest
from hypothesis import HealthCheck, settings
from small_corpus import write_small_corpus

import progsmith
from progsmith.cli.process import tune

tune()
# Threads gain nothing on networks this small, and on a busy machine they wait long for each other.
os.environ["OMP_NUM_THREADS"] = "1"
# Hundreds of short processes would each interpret the parser, while it is compiled for them all.
os.environ["PROGSMITH_WAIT_FOR_COMPILER"] = "1"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# In a fresh clone, Numba takes over a minute to compile the parser and the sampler. One worker
# does that in the first file, while the others run what needs neither. The longest files follow,
# so that the workers finish together.
FIRST = """
    test_api.py stream/ corpus/ history/ store/ toolchain/ workers/ metrics/ clgen/test_passes
    test_manual.py pretrained/ fuzz/ sweep/ cluster/ cli/ sampling/ execution/ training/ dashboard/
""".split()


def pytest_collection_modifyitems(items):
    def place(item):
        path = item.nodeid.removeprefix("tests/")
        return next((at for at, start in enumerate(FIRST) if path.startswith(start)), len(FIRST))

    items.sort(key=place)


@pytest.fixture(autouse=True, scope="session")
def private_work_dir(tmp_path_factory):
    os.environ["PROGSMITH_WORK_DIR"] = str(tmp_path_factory.mktemp("work"))


@pytest.fixture
def own_logging():
    """For a test that runs a command in this process, which takes the log over."""
    logger = logging.getLogger("progsmith")
    yield
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.NOTSET)


@pytest.fixture
def two_threads():
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def small_corpus(tmp_path_factory):
    return write_small_corpus(tmp_path_factory.mktemp("small-corpus"))


@pytest.fixture(scope="session")
def tiny_settings(private_work_dir):
    return progsmith.Settings().updated(
        {
            "device": "cpu",
            "workers": 1,
            "model.size": "tiny",
            "training.epochs": 12,
            "training.batch_rows": 4,
            "training.patience": 0,
            "metrics.previews": 0,
            "sampling.min_tokens": 40,
            "sampling.max_tokens": 300,
            # Most of what so small a model writes is idle or racy, so these would make it slow.
            "sampling.sound": False,
            "sampling.tidy": False,
            "sampling.require_flawless": False,
        }
    )


@pytest.fixture(scope="session")
def tiny_model(small_corpus, tiny_settings, tmp_path_factory):
    """The folder of a saved model, trained once on the small corpus."""
    folder = tmp_path_factory.mktemp("tiny-model")
    progsmith.train(small_corpus, folder, settings=tiny_settings)
    return folder


@pytest.fixture
def tiny_is_ready_made(tiny_model, tmp_path_factory, monkeypatch):
    """In this process the tiny model stands in for the package's, which are slower to train."""
    shutil.copytree(tiny_model, (folder := tmp_path_factory.mktemp("ready-made")) / "opencl")
    monkeypatch.setattr("progsmith.models.ready_made.FOLDER", folder)

import pytest
from small_training import make_store, train


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """46 rows, so that at 4 rows a batch an epoch has 12 steps and a short last batch."""
    return make_store(tmp_path_factory.mktemp("tokens") / "tokens.h5")


@pytest.fixture(scope="session")
def unbroken(store, tmp_path_factory):
    return train(store, tmp_path_factory.mktemp("unbroken"))

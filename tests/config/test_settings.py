import re
from pathlib import Path

import pytest

from progsmith import Settings
from progsmith.config.identity import identity_of
from progsmith.errors import SettingsError

ROOT = Path(__file__).parents[2]
TEXT = 'seed = 7\n\n[sampling]\nprompt = """\n// café\nkernel"""\ntemperature = 0.5\n'


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "settings.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Settings.load(path)

    return load


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        *(("\ufeff", encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be")),
        *(("", encoding) for encoding in ("utf-8", "utf-16-le", "latin-1")),
    ],
)
def test_how_a_file_was_saved_does_not_matter(load, mark, encoding, newline):
    settings = load((mark + TEXT).replace("\n", newline).encode(encoding))
    assert (settings.seed, settings.sampling.temperature) == (7, 0.5)
    assert settings.sampling.prompt == "// café\nkernel"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("sed = 1", "unknown setting sed (did you mean seed?)"),
        ("Seed = 1", "(did you mean seed?)"),
        ("[samplng]\ntop_k = 1", "(did you mean sampling?)"),
        ("epochs = 1", "(did you mean training.epochs?)"),
        ("[model]\nseed = 1", "unknown setting model.seed (did you mean seed?)"),
        ("[sampling]\ntemperature = nan", "sampling.temperature = nan"),
        ("[training]\nepochs = 0", "training.epochs = 0: Input should be greater than"),
        ("[model]\nwidth = 40", "model: a transformer's width must be a multiple of 16"),
        ("seed: 1", "is not valid TOML"),
        pytest.param("a = " + "[" * 100_000, "is not valid TOML", id="deep"),
        pytest.param("#" * (2 << 20), "at most 1 MiB", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(load, content, cause):
    with pytest.raises(SettingsError, match=rf"settings\.toml.*{re.escape(cause)}"):
        load(content)


def test_folders_are_relative_to_the_file(load, tmp_path):
    settings = load('work_dir = "work"\n[corpus]\ninclude_dirs = ["headers", "~/more"]')
    assert settings.work_dir == tmp_path / "work"
    assert settings.corpus.include_dirs == (tmp_path / "headers", Path.home() / "more")


def test_one_size_limit_moves_the_default_of_the_other():
    assert Settings().updated({"sampling.max_tokens": 60}).sampling.min_tokens == 30
    assert Settings().updated({"sampling.min_tokens": 1500}).sampling.max_tokens == 3000


@pytest.mark.parametrize(
    ("changes", "guidance"),
    [
        ([{"guided": False}], "none"),
        ([{"guided": False}, {"guidance": "masks"}], "masks"),
        ([{"guidance": "masks"}, {"guided": False}], "none"),
        ([{"guidance": "masks"}, {"guided": True}], "masks"),
        ([{"guidance": "none"}, {"guided": True}], "full"),
    ],
)
def test_the_later_of_guided_and_guidance_holds(changes, guidance):
    settings = Settings()
    for change in changes:
        settings = settings.updated({f"sampling.{name}": value for name, value in change.items()})
    assert (settings.sampling.guidance, settings.sampling.guided) == (guidance, guidance != "none")


def test_a_later_setting_is_hashed_only_when_it_makes_a_difference():
    def hashed(**sampling):
        return identity_of(Settings(sampling=sampling))["sampling"]

    assert hashed(guidance="full") == hashed()
    assert hashed(guidance="none") == hashed() | {"guided": False}
    assert hashed(guidance="masks") == hashed() | {"guidance": "masks"}
    assert (hashed()["top_k"], "guidance" in hashed()) == (0, False)

import pytest
import tomli_w


@pytest.fixture(scope="session")
def tiny(tiny_settings, tmp_path_factory):
    """The options that give the settings of the tiny model."""
    path = tmp_path_factory.mktemp("settings") / "tiny.toml"
    path.write_text(tomli_w.dumps(tiny_settings.model_dump(mode="json", exclude_unset=True)))
    return ["--config", path]

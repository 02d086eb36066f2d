import pytest
import typer

from progsmith.cli.options import CORPUS, NETWORK, SAMPLING, TRAINING, with_settings


def settings_from(*arguments):
    probe, seen = typer.Typer(), []

    @probe.command()
    @with_settings(CORPUS, TRAINING, SAMPLING, NETWORK)
    def command(*, settings):
        seen.append(settings)

    probe(list(map(str, arguments)), standalone_mode=False)
    return seen[0]


def test_each_option_sets_its_setting():
    options = """
        -I a -I b -D N=1 --exclude t --epochs 3 --architecture gru --size small --tokens char
        --prompt p --unguided --min-tokens 0 --max-tokens 99 --top-k 5 --temperature 0.5
        --top-p 0.25 --batch-size 7 --seed 0 --device cpu --work-dir w --language c --workers 11
    """
    settings = settings_from(*options.split())
    assert settings.model_dump(mode="json", exclude_unset=True) == {
        "corpus": {"include_dirs": ["a", "b"], "defines": ["N=1"], "exclude": ["t"]},
        "training": {"epochs": 3},
        "model": {"architecture": "gru", "size": "small"},
        "tokens": {"kind": "char"},
        "sampling": {"prompt": "p", "guidance": "none", "min_tokens": 0, "max_tokens": 99}
        | {"temperature": 0.5, "top_k": 5, "top_p": 0.25, "batch_size": 7},
        "seed": 0,
        "device": "cpu",
        "work_dir": "w",
        "language": "c",
        "workers": 11,
    }


def test_options_beat_set_which_beats_the_file(tmp_path):
    path = tmp_path / "settings.toml"
    path.write_text("seed = 1\nworkers = 1\n[sampling]\ntop_k = 1\nguided = false")
    settings = settings_from("--config", path, "--seed", 3, "--set", "seed=2", "--set", "workers=2")
    assert (settings.seed, settings.workers, settings.sampling.top_k) == (3, 2, 1)
    assert not settings.sampling.guided


@pytest.mark.parametrize(
    ("text", "value"),
    [("int a = 1;", "int a = 1;"), ('"12"', "12"), ("", ""), ("'a'\nb = 2", "'a'\nb = 2")],
)
def test_set_takes_toml_or_else_a_string(text, value):
    assert settings_from("--set", f"sampling.prompt={text}").sampling.prompt == value


def test_set_takes_lists():
    assert settings_from("--set", 'metrics.channels=["tsv"]').metrics.channels == ("tsv",)

"""What the user's check command rejects, and what sampling says of its losses."""

import logging
import re

import pytest

import progsmith
from progsmith import Settings, observers
from progsmith.errors import SettingsError, ToolchainError
from progsmith.languages import get_language
from progsmith.languages.text.checked import with_check_command
from progsmith.sampling import rejections

NO_PRODUCTS = ["sh", "-c", "! grep -Hn ' [*] ' {file}"]


def test_a_check_command_filters_a_compiled_language_too(model, tiny_settings, tmp_path):
    def programs(out, **changes):
        progsmith.sample(model, 6, tmp_path / out, settings=tiny_settings.updated(changes))
        return "".join(path.read_text() for path in (tmp_path / out).glob("*.cl"))

    assert " * " in programs("free")
    assert " * " not in programs("checked", **{"text.check": NO_PRODUCTS, "language": "opencl"})
    with pytest.raises(SettingsError, match="holds programs from another"):
        programs("free", **{"text.check": NO_PRODUCTS})
    with pytest.raises(ToolchainError, match="no-such-checker: it is not installed"):
        programs("other", **{"text.check": "no-such-checker"})


@pytest.mark.parametrize(
    ("language", "start"),
    [("c", "int a ( int b ) { "), ("opencl", "kernel void a ( ) { ")],
)
def test_its_line_leads_back_to_the_sample_as_it_was_drawn(language, start):
    end = "} " if language == "opencl" else "return abs ( c ) ; } "
    good, bad, broken = (f"{start}int c = 1 ; c = c {sign} 2 ; {end}" for sign in "+*@")
    checked = with_check_command(get_language(language), Settings(text={"check": NO_PRODUCTS}))
    passed, rejected, refused = checked.check([good, bad, broken])
    assert passed is None
    assert rejected.message.startswith("--check: ")
    assert bad[rejected.offset :].startswith("c = c * 2")
    assert not refused.message.startswith("--check")


@pytest.mark.parametrize("stop", [KeyboardInterrupt, SystemExit])
def test_a_slow_run_says_what_it_loses_as_it_goes_and_when_stopped(
    model, tiny_settings, monkeypatch, caplog, stop
):
    def stop_after_the_first_loss(*progress):
        if any(re.search(r" lost: [^.]*--check", message) for message in caplog.messages):
            raise stop

    monkeypatch.setattr(rejections, "FIRST_SECONDS", 0)
    caplog.set_level(logging.INFO, "progsmith")
    kept, settings = observers.InMemory(), tiny_settings.updated({"text.check": "false {file}"})
    with pytest.raises(stop):
        progsmith.sample(
            model, 1, observers=[kept], settings=settings, progress=stop_after_the_first_loss
        )
    account = r"of \d+ samples started, 0 were kept and \d+ lost: .*\d+ x --check: .* status 1"
    assert re.match(f"So far, {account}", caplog.messages[-2])
    assert re.match(f"When sampling was stopped, {account}", caplog.messages[-1])
    assert kept.samples == []

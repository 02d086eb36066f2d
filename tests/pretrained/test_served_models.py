"""Sampling from a server. A scripted one also shows what the loop does with given drafts."""

import itertools
import json
import time
from pathlib import Path

import pytest
from option_effects import closed_address  # noqa: F401 - a fixture
from scripted_server import completion, serving, written

import progsmith
from progsmith.errors import ServerError, SettingsError

# ruff: noqa: F811

SOURCE = "def clip(xs, top):\n    return [x if x < top else top for x in xs if x is not None]\n"
HEAD = "def spread(values):\n    low = min(values)\n"
TAIL = "\n    high = max(values)\n    return (high - low) / len(values)\n"
PROGRAMS = [
    HEAD + TAIL[1:],
    "def initials(name):\n    return ''.join(word[0].upper() for word in name.split() if word)\n",
    "def halve(n):\n    while n % 2 == 0 and n > 0:\n        n //= 2\n    return n * n + 1\n",
]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    (file := tmp_path_factory.mktemp("source") / "mine.py").write_text(SOURCE)
    return file


@pytest.fixture(autouse=True)
def in_a_folder_with_a_source(source, tmp_path, monkeypatch):
    """The source is the same file each time, so it is mined once."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    Path("mine.py").symlink_to(source)


def sample(url, count=1, source="mine.py", **changes):
    usual = {"language": "python", "workers": 1, "server.url": url, "base.name": "big"}
    usual |= {"sampling.min_tokens": 20, "sampling.batch_size": 1, "server.retries": 0}
    settings = progsmith.Settings(**usual | changes)
    return progsmith.sample(source, count, "out", settings=settings)


def in_turn(*answers):
    """The last answer is given again and again."""
    queue = itertools.chain(answers, itertools.repeat(answers[-1]))
    return serving(lambda path, request: next(queue))


def manifest():
    return [json.loads(line) for line in Path("out/manifest.jsonl").read_text().splitlines()]


def test_the_model_is_shown_the_corpus_and_ends_with_its_first_function_that_is_large_enough():
    unused = "import os\n\ndef one():\n    return 1\n\n"
    with in_turn(completion(f"{unused}{PROGRAMS[0]}\n\ndef more(", "length")) as server:
        report = sample(server.url, **{"base.pads": False, "sampling.top_k": 5})
    request = server.requests[0]
    assert request["prompt"] == f"# Example in Python: clip\n{SOURCE}\n# Example in Python\n"
    assert (request["model"], request["top_k"], request["stop"]) == ("big", 5, ["\n# Example"])
    assert report.example == PROGRAMS[0]


@pytest.mark.parametrize(
    "fault",
    [
        "    high = largest(values)\n    width = (",
        "    a = [low + 1, low + 2, low + 3, low + 4, low + 5, low + 6, low + 7]\n" * 2,
    ],
)
def test_a_fault_is_taken_back_before_the_sample_is_finished(fault):
    with in_turn(
        completion(HEAD + fault, "length"), completion("\n    return 2 * " + "low + " * 5 + "1\n")
    ) as server:
        report = sample(server.url)
    kept = written(server.requests[1])
    assert kept.startswith(HEAD.rstrip())
    assert kept.count("\n") < (HEAD + fault).rstrip().count("\n")
    assert "largest" not in kept
    assert report.rewinds >= 1


def test_what_is_only_unfinished_is_no_fault_and_the_prompt_stays():
    start = "    try:\n        high = max(\n"
    rest = "values)\n    except TypeError:\n        high = 0\n    return high - low\n"
    with in_turn(completion(start, "length"), completion(rest)) as server:
        report = sample(server.url, **{"sampling.prompt": "# The range\n" + HEAD})
    assert (report.example, report.rewinds) == ("# The range\n" + HEAD + start + rest, 0)


def test_a_program_that_is_too_small_is_reopened_before_its_return():
    with in_turn(completion(HEAD + "    return low\n"), completion(TAIL)) as server:
        report = sample(server.url)
    assert (report.example, report.rewinds) == (PROGRAMS[0], 1)


def test_copies_are_refused():
    texts = [SOURCE.replace("xs", "ys").replace("top", "t"), *PROGRAMS[:1] * 2, PROGRAMS[1]]
    with in_turn(*map(completion, texts)) as server:
        losses = sample(server.url, 2).losses
    assert (
        losses["near copy of a training program"] == losses["near copy of an earlier sample"] == 1
    )


def test_a_small_corpus_is_padded_with_our_examples_and_topics():
    with in_turn(completion(PROGRAMS[0])) as server:
        sample(server.url)
    mine, *ours, asked = server.requests[0]["prompt"].split("# Example in Python: ")[1:]
    assert (mine, len(ours)) == (f"clip\n{SOURCE}\n", 2)
    assert asked.strip().isidentifier()
    assert asked not in (each.partition("def")[0] for each in (mine, *ours))


def test_a_kernel_is_cleaned_up_and_proved():
    kernel = """kernel void shift(global float* data, float by) {
  int idle = 3;
  int at = get_global_id(0); // mine
  data[at] = data[at] * data[at] + by;
}
"""
    with in_turn(completion(kernel)) as server:
        report = sample(server.url, source=None, language="opencl")
    assert "idle" not in report.example
    assert "data[at] = " in report.example
    assert manifest()[0]["contract"]


def test_a_rate_limit_is_waited_out_and_the_key_is_sent_but_never_stored(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "open-sesame")
    limited = 429, {"error": {"message": "slow down"}}, {"Retry-After": 1}
    times = []

    def answer(path, request):
        if path == "/v1/models":
            return 200, {"data": [{"id": "only"}]}
        times.append(time.monotonic())
        return completion(PROGRAMS[0]) if times[1:] else limited

    with serving(answer) as server:
        sample(server.url, **{"server.retries": 1, "base.name": None, "work_dir": Path("work")})
    assert times[1] - times[0] >= 1
    assert {request["key"] for request in server.requests} == {"Bearer open-sesame"}
    assert server.requests[-1]["model"] == "only"
    assert not [f for f in Path().rglob("*") if f.is_file() and b"sesame" in f.read_bytes()]


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ((200, "<html>Welcome</html>"), "does not answer as an OpenAI.*Welcome"),
        ((200, {"choices": [{"text": None}]}), "does not answer as an OpenAI"),
        (completion("", "length"), "answers with no text"),
        (
            (401, {"error": {"message": "bad: open-sesame"}}),
            r"bad: \[the key\]. Set OPENAI_API_KEY",
        ),
        ((429, {"error": {"message": "too many"}}), "429: too many. Its rate limit held"),
        ((503, "loading"), "status 503: loading"),
    ],
)
def test_a_failure_is_named_and_a_rerun_goes_on(failure, message, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "open-sesame")
    with (
        in_turn(completion(PROGRAMS[0]), failure) as server,
        pytest.raises(ServerError, match=message),
    ):
        sample(server.url, 2)
    with in_turn(completion(PROGRAMS[2])) as server:
        assert sample(server.url, 2).resumed == 1
    assert [Path("out", entry["file"]).read_text() for entry in manifest()] == PROGRAMS[::2]


def test_a_server_that_is_down_or_silent_or_has_several_models(closed_address):
    with pytest.raises(ServerError, match=f"cannot reach http://{closed_address}/v1"):
        sample(closed_address)
    with (
        serving(lambda path, request: (server.stopped.wait(), completion(""))[1]) as server,
        pytest.raises(ServerError, match=r"did not answer within 0\.2 seconds"),
    ):
        sample(server.url, **{"server.timeout_seconds": 0.2})
    with (
        in_turn((200, {"data": [{"id": "a"}, {"id": "b"}]})) as server,
        pytest.raises(ServerError, match=r"name a model with --base.*: a, b"),
    ):
        sample(server.url, **{"base.name": None})


def test_addresses_as_people_type_them():
    for typed in ("Box:80", "http://Box:80/", "HTTP://Box:80/v1/", " http://Box:80/v1/completions"):
        assert progsmith.Settings(**{"server.url": typed}).server.url == "http://Box:80/v1"
    for typed in ("http://me:sesame@box", "http://box/v1?key=sesame"):
        with pytest.raises(SettingsError, match="OPENAI_API_KEY") as refusal:
            progsmith.Settings(**{"server.url": typed})
        assert "sesame" not in str(refusal.value)
    with pytest.raises(SettingsError, match="holes cannot be used"):
        sample("box", **{"sampling.prompt": "<hole>"})

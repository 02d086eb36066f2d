"""What the pages call a corpus's files, and where they put the errors."""

import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recorded_corpus import ACCEPTED, REJECTED, SKIPPED, UNDECLARED, write_recorded_corpus

import progsmith
from progsmith.dashboard import app
from progsmith.dashboard.catalog import Catalog
from progsmith.dashboard.listings import excerpts, listing


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.setattr(app, "DEADLINE_SECONDS", None)
    with Catalog(tmp_path / "work") as catalog:
        yield app.create_app(catalog).test_client()


@pytest.fixture
def recorded(tmp_path):
    return write_recorded_corpus(tmp_path / "work")


def text_of(markup):
    return html.unescape(re.sub(r"<[^>]*>", "", markup))


def listed(client, corpus, **arguments):
    """Each file's address and reason, by its name."""
    page = client.get(f"/corpora/{corpus.digest}", query_string=arguments).text
    rows = re.findall(
        r'class="path"><a href="([^"]*)">[^/]*/([^<]*)<.*?class="aside">([^<]*)', page, re.S
    )
    return {name: (address, html.unescape(reason)) for address, name, reason in rows}


def marked_lines(client, address):
    lines = re.findall(r'data-error="([^"]*)"[^>]*>(.*)', client.get(address).text)
    return {text_of(code).strip(): html.unescape(error) for error, code in lines}


def test_accepted_means_that_a_file_gave_a_program_and_any_other_has_a_reason(client, recorded):
    counts = " ".join(text_of(client.get(f"/corpora/{recorded.digest}").text).split())
    for outcome, names in [("accepted", ACCEPTED), ("rejected", REJECTED), ("skipped", SKIPPED)]:
        files = listed(client, recorded, outcome=outcome)
        assert sorted(files) == names
        assert outcome == "accepted" or all(reason for _, reason in files.values())
        assert re.search(rf"{outcome.title()}: [a-z ]+ {len(names)} ", counts)
    everything = listed(client, recorded, outcome="no such outcome")
    assert sorted(everything) == sorted(ACCEPTED + REJECTED + SKIPPED)
    assert list(everything)[-1:] == SKIPPED
    assert "already had its program" in client.get(everything["copy.cl"][0]).text


def test_a_cause_counts_the_files_that_it_lists(client, recorded):
    page = " ".join(text_of(client.get(f"/corpora/{recorded.digest}").text).split())
    files = listed(client, recorded, cause=UNDECLARED)
    assert sorted(files) == ["clash.cl", "lender.cl", "long.cl", "partly.cl"]
    assert re.search("4 3 rejected ?1 accepted in part", page)


def test_an_error_from_borrowed_text_is_called_so_and_that_text_is_shown(client, recorded):
    address, _ = listed(client, recorded)["clash.cl"]
    lines = marked_lines(client, address)
    assert lines.keys() == {"constant int limit = 2;", "int f() { return absent; }"}
    assert "borrowed from lender.cl" in lines["constant int limit = 2;"]
    page = text_of(client.get(address).text)
    assert "but in text that repair borrowed" in page and "constant int limit = 1;" in page


def test_a_built_corpus_leads_from_each_error_to_its_line(client, tmp_path):
    kernel = "kernel void k(global int* a) {\n  a[0] = %s;\n}\n"
    files = {
        "good.cl": kernel % "a[1]",
        "windows:1.cl": "\ufeff" + ("/* two\nlines */\n" + kernel % "+").replace("\n", "\r\n"),
        "includer.cl": '\n#include "parts/bad.h"\n' + kernel % "1",
        "parts/bad.h": "\n\n\nconstant int broken = ;\n",
        "host.py": f'import pyopencl\n\nSOURCE = """\n{kernel % "-"}"""\n',
        "picture.png": "\0\1",
    }
    for name, text in files.items():
        (tmp_path / "files" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "files" / name).write_bytes(text.encode())
    options = {"work_dir": tmp_path / "work", "workers": 1, "corpus.repair": False}
    corpus = progsmith.build_corpus(tmp_path / "files", progsmith.Settings().updated(options))
    rejected = listed(client, corpus, outcome="rejected")
    lines = {name: marked_lines(client, address) for name, (address, _) in rejected.items()}
    assert lines == {
        "windows:1.cl": {"a[0] = +;": "expected expression"},
        "host.py:3": {"a[0] = -;": "expected expression"},
        "includer.cl": {'#include "parts/bad.h"': "In parts/bad.h, line 4: expected expression"},
    }
    skipped = listed(client, corpus, outcome="skipped")
    assert sorted(skipped) == ["parts/bad.h", "picture.png"]
    assert all(reason for _, reason in skipped.values())


@settings(max_examples=30)
@given(st.lists(st.text('a"/*< ', max_size=60), min_size=1, max_size=40), st.integers(0, 39))
def test_a_listing_that_is_cut_keeps_its_numbers_and_its_error_or_match(lines, at):
    at %= len(lines)
    lines[at] += "needle"
    text = "\n".join(lines)
    for cut in (
        listing(text, "c", 300, 100, query="NEEDLE"),
        listing(text, "c", 300, 100, errors={at + 1: "wrong"}),
        *excerpts(text, "c", 300, [at + 1]),
    ):
        shown = {number: text_of(markup).removesuffix("\n") for number, markup in cut.lines}
        assert all(piece in lines[number - 1] for number, piece in shown.items())
        assert at + 1 in shown and "needle" in shown[at + 1]
        assert all(markup.count("<span") == markup.count("</span") for _, markup in cut.lines)

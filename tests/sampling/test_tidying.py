"""The sampler reviews a draft as it is after the clean-up, and rewinds in the draft."""

from progsmith.config import SamplingSettings, Settings
from progsmith.languages import get_language
from progsmith.languages.text.checked import Refusal, with_check_command
from progsmith.reviewing.inspector import TreeInspector
from progsmith.syntax.lexer import lex
from progsmith.tidying import find_flaws

OPENCL = get_language("opencl")
HEAD = "kernel void A(int a, global int* b) { int c = a * 2; int d = get_global_id(0); "


def review(body, language=OPENCL, probes=(), **settings):
    """Give the review, and a function that gives the draft from a problem on."""
    tidier, draft = TreeInspector(SamplingSettings(**{"min_tokens": 0} | settings)), HEAD + body
    return tidier(language, [draft], probes)[0], lambda problem: draft[problem.offset :]


def test_the_cleaned_program_is_what_is_measured_probed_and_checked():
    seen = []
    settings = Settings(language="opencl", text={"check": "grep -q 'A(global' {file}"})
    checked = with_check_command(OPENCL, settings)
    found, _ = review("b[d] = 1; }", checked, [lambda text, review: seen.append(text) or review])
    cleaned = lex("kernel void A(global int* a) { int b = get_global_id(0); a[b] = 1; }")
    assert (found.problem, found.flaw, found.size) == (None, None, len(cleaned))
    assert lex(found.text) == lex(*seen) == cleaned


def test_problems_and_flaws_lie_in_the_draft():
    found, rest = review("b[d] = d / 0; b[0] = d - d; }")
    assert (rest(found.problem), rest(found.flaw)) == ("/ 0; b[0] = d - d; }", "d - d; }")
    found, rest = review("b[d] = 1; }", min_tokens=30)
    assert rest(found.flaw).startswith("int c")
    found, rest = review("b[d] = z; }")
    assert (rest(found.problem), found.flaw) == ("z; }", None)


def test_a_draft_with_more_flaws_than_rewinds_is_given_up():
    flaws = [review("b[d] = d - d; b[0] = d / d; }", max_rewinds=n)[0].flaw for n in (1, 2)]
    assert [isinstance(flaw, Refusal) for flaw in flaws] == [True, False]


def test_each_step_has_its_switch():
    body = "b[d] = d - d; }"
    found, rest = review(body, tidy=False)
    assert (lex(found.text), rest(found.flaw)[:5]) == (lex(HEAD + body), "int a")
    found, _ = review(body, require_flawless=False)
    assert (found.flaw, "2" in found.text) == (None, False)
    found, _ = review(body, prompt=HEAD + body[:-1])
    assert (found.flaw, lex(found.text)) == (None, lex(HEAD + body))
    for off in (
        {"guidance": "masks"},
        {"verbatim": True},
        {"require_store": False},
        {"guided": False, "tidy": True},
    ):
        assert not (SamplingSettings(**off).tidies or SamplingSettings(**off).refuses_flaws)


def test_by_default_no_program_has_a_flaw(sample):
    report, texts, _ = sample(4, tidy=None, require_flawless=None, min_tokens=25, max_tokens=100)
    assert [found.flaws for found in find_flaws(OPENCL, texts)] == [()] * 4
    assert report.rewinds > 0

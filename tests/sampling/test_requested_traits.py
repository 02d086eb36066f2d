import re

import pytest

from progsmith.config import SamplingSettings
from progsmith.errors import SamplingError
from progsmith.languages import get_language
from progsmith.models.ready_made import ready_made_model
from progsmith.reviewing.inspector import TreeInspector


@pytest.mark.parametrize(
    ("has", "lacks", "sign", "forbidden"),
    [
        ("atomic", "loop", r"atomic_", r"for \(|while \("),
        ("3d", "atomic", r"_id\(2\)", r"atomic_"),
        ("local-memory,reduction", "vector", r"local.*\[", r"(float|int)\d"),
        ("helper", "2d", r"^(?!kernel)\w+ A\(", r"_id\(1\)"),
    ],
)
def test_the_ready_made_model_gives_rare_traits(ask, has, lacks, sign, forbidden):
    for sample in ask(4, with_traits=has, without_traits=lacks):
        assert re.search(sign, sample.text, re.MULTILINE) and sample.facts["contract"]
        assert not re.search(forbidden, sample.text)


def test_a_model_without_marks_is_filtered(sample):
    report, texts, _ = sample(3, with_traits="loop")
    assert all(re.search(r"(for|while) \(", text) for text in texts)
    assert report.funnel["flawless"] > report.funnel["traits"]
    assert report.losses["lacks the trait loop"] > 0


def test_a_trait_that_the_clean_up_removes_does_not_count():
    draft = (
        "kernel void A ( global int * a ) { int b = 0 ; for ( int c = 0 ; c < 4 ; c ++ ) b += c ; "
    )
    draft += "a [ get_global_id ( 0 ) ] *= 2 ; } "

    def mismatch(**asked):
        inspector = TreeInspector(SamplingSettings(min_tokens=0, **asked))
        return inspector(get_language("opencl"), [draft])[0].mismatch

    assert mismatch(with_traits="loop").message == "lacks the trait loop"
    assert mismatch(without_traits="loop") is None


@pytest.mark.parametrize(
    ("prompt", "said"),
    [
        ("kernel void f(global int* a,\n local int* t,", "line 2 .* trait local-memory"),
        (
            "kernel void f(global int* a) {\n\nfor (int i = 0; i < 4; i++) { a[i] =",
            "line 3 .* loop",
        ),
        ("kernel void f(global int* a) { <hole>\nwhile (a[0]) a[0]--; }", "line 2 .* loop"),
    ],
)
def test_a_prompt_with_an_unwanted_trait_is_refused(ask, prompt, said):
    with pytest.raises(SamplingError, match=said):
        ask(1, prompt=prompt, without_traits="loop, local-memory")


def test_c_has_no_images(ask):
    with pytest.raises(SamplingError, match="no program of c has the trait image"):
        ask(1, model=ready_made_model("c"), with_traits="image")


def test_a_signature_without_an_image_is_refused(ask):
    with pytest.raises(SamplingError, match="line 2 of the prompt: the kernel takes no image"):
        ask(1, prompt="\nkernel void f(global int* a) { int i =", with_traits="image")


def test_a_request_that_the_model_never_meets_ends_in_an_error(sample):
    with pytest.raises(SamplingError, match=r"hardly ever give the traits.*lacks the trait helper"):
        sample(1, prompt="kernel void f(", with_traits="helper", min_tokens=0, max_tokens=60)

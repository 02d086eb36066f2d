import hashlib
from itertools import pairwise

import pytest

import progsmith
from progsmith.errors import FormatError, SamplingError, SettingsError
from progsmith.languages import get_language
from progsmith.languages.opencl.checking import check_alone
from progsmith.models.decoding.paged import PagedDecoder
from progsmith.sampling import batch
from progsmith.syntax.lexer import lex

OPENCL = get_language("opencl")


def assert_useful(texts, count):
    assert len(set(texts)) == len(texts) == count
    for text in texts:
        assert check_alone(text) is None, text
        assert OPENCL.has_effect(text)
        assert OPENCL.format(text) == text


def test_it_writes_exactly_what_was_asked_for_and_accounts_for_it(sample):
    report, texts, manifest = sample(40)
    assert_useful(texts, 40)
    assert len(list(report.out.iterdir())) == 41
    for text, entry in zip(texts, manifest, strict=True):
        assert entry["sha256"] == hashlib.sha256(text.encode()).hexdigest()
        assert entry["tokens"] == OPENCL.size(text) >= 40
        assert entry["nearest"]["origin"].endswith(".cl")
        assert 0 < entry["nearest"]["similarity"] < 0.8
    assert report.funnel["started"] == 40 + sum(report.losses.values())
    assert report.funnel["emitted"] == report.emitted == 40
    assert report.tokens_generated >= report.tokens_emitted > sum(e["tokens"] for e in manifest)
    assert (
        0.5 < report.first_try_compile_rate <= report.funnel["compiled"] / report.funnel["started"]
    )


def test_masks_make_the_difference(sample):
    report, texts, manifest = sample(40, guided=False)
    assert len(texts) == report.funnel["started"] == 40
    assert report.tokens_generated == report.tokens_emitted
    compiling = sum(entry["compiles"] for entry in manifest)
    assert report.first_try_compile_rate <= compiling / 40 < 0.4


def test_the_seed_alone_decides_the_programs(sample):
    _, first, _ = sample(16, "first")
    assert sample(16, "other batch", batch_size=3, workers=2)[1] == first
    assert sample(5, "fewer")[1] == first[:5]
    assert not set(sample(16, "other seed", seed=1)[1]) & set(first)


def test_the_gpus_way_of_decoding_in_overlapping_halves_gives_the_same_programs(
    sample, monkeypatch
):
    _, first, _ = sample(16, "first")
    monkeypatch.setattr(batch, "make_decoder", PagedDecoder)
    monkeypatch.setattr(batch, "_LEAST_ROWS_TO_OVERLAP", 2)
    # The logits differ in their last bits, which may turn a draw.
    assert len(set(sample(16, "paged")[1]) & set(first)) >= 14


def test_threads_that_share_a_batch_change_nothing(sample, request):
    _, first, _ = sample(80, "first", batch_size=80, max_tokens=100)
    request.getfixturevalue("two_threads")
    assert sample(80, "shared", batch_size=80, max_tokens=100)[1] == first


def test_a_continued_run_equals_an_unbroken_one(sample, tmp_path):
    sample(7)
    with (tmp_path / "out/manifest.jsonl").open("a") as manifest:
        manifest.write('{"file": "000008.cl", "sha')  # as a kill may leave it
    (tmp_path / "out/000008.cl").write_text("kernel vo")
    report, texts, manifest = sample(16)
    assert (report.resumed, report.emitted) == (7, 16)
    assert (texts, manifest) == sample(16, "unbroken")[1:]


def test_another_run_s_folder_and_edited_files_are_left_alone(sample, tmp_path):
    _, texts, _ = sample(2)
    with pytest.raises(SettingsError, match="another model, seed or sampling settings"):
        sample(4, seed=1)
    (edited := tmp_path / "out/000002.cl").write_text("mine")
    with pytest.raises(FormatError, match=r"000002\.cl was changed"):
        sample(4)
    assert [(tmp_path / "out/000001.cl").read_text(), edited.read_text()] == [texts[0], "mine"]


def test_size_limits_steer(sample):
    small, small_texts, _ = sample(20, "small", min_tokens=50, max_tokens=120)
    large, large_texts, _ = sample(20, "large", min_tokens=200, max_tokens=600)
    assert all(50 <= OPENCL.size(text) <= 120 for text in small_texts)
    assert all(200 <= OPENCL.size(text) <= 600 for text in large_texts)
    for report in (small, large):  # a mere filter would throw most of them away
        assert report.tokens_generated < 2 * report.tokens_emitted


@pytest.mark.parametrize("setting", [{"top_k": 3}, {"top_p": 0.6}, {"temperature": 0.4}])
def test_narrower_draws_give_less_varied_programs(sample, setting):
    def variety(texts):
        """Distinct pairs of lexemes, over the same amount of text."""
        return len(set(pairwise([lexeme for text in texts for lexeme in lex(text)[:40]])))

    _, narrow, _ = sample(12, "narrow", **setting)
    assert_useful(narrow, 12)
    assert variety(narrow) < variety(sample(12, "wide", temperature=1.2)[1])


def test_a_prompt_keeps_its_names_and_rare_words(sample):
    prompt = "__kernel void blur(__global float* out, int length) { float a = 0.123456f * length;"
    _, texts, _ = sample(6, prompt=prompt)
    assert_useful(texts, 6)
    start = "kernel void blur(global float* out, int length) {\n  float a = 0.123456f * length;\n"
    assert all(text.startswith(start) for text in texts)


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        ("kernel float", "nothing valid begins `kernel float`"),
        (
            "kernel void A(global int* a) { a[0] = missing; a[1] =",
            "undeclared identifier 'missing'",
        ),
    ],
)
def test_a_hopeless_prompt_is_refused(sample, prompt, cause):
    with pytest.raises(SamplingError, match=f"can never compile.*{cause}"):
        sample(1, prompt=prompt)


def test_it_stops_and_says_why_when_acceptance_collapses(sample, tmp_path):
    # The limit leaves room for little but the closing brace.
    prompt = "kernel void A(global int* a) { a[get_global_id(0)] = a[0] * 2 + a[1] * 3;"
    reasons = r"collapsed.*reasons: \d+ x near copy of an earlier sample.*1 of 5"
    with pytest.raises(SamplingError, match=reasons):
        sample(5, prompt=prompt, min_tokens=0, max_tokens=len(lex(prompt)) + 2, max_rewinds=0)
    assert len(list((tmp_path / "out").glob("*.cl"))) == 1


def test_a_recurrent_model_samples_too(sample, small_corpus, tiny_settings):
    changes = {"model.architecture": "lstm", "model.learned_initial_state": True}
    lstm = progsmith.train(small_corpus, settings=tiny_settings.updated(changes))
    _, texts, _ = sample(4, model=lstm)
    assert_useful(texts, 4)
    assert sample(4, "again", model=lstm, workers=2)[1] == texts


def test_rewinds_mend_a_character_model(sample, tiny_settings, tmp_path):
    (source := tmp_path / "source").mkdir()
    for n in range(60):
        body = " ".join(f"a[{(n * k) % 7}] {'+-*^'[(n + k) % 4]}= {n};" for k in range(1 + n % 3))
        (source / f"{n}.cl").write_text(f"kernel void f(global int* a) {{ {body} }}")
    changes = {"tokens.kind": "char", "tokens.max_per_group": 60, "training.epochs": 40}
    model = progsmith.train(source, settings=tiny_settings.updated(changes))
    loose = {"min_tokens": 0, "require_novel": False, "require_distinct": False, "temperature": 1.0}
    report, texts, manifest = sample(30, model=model, max_rewinds=30, **loose)
    assert all(check_alone(text) is None for text in texts)
    assert any(entry["rewinds"] for entry in manifest)
    assert report.first_try_compile_rate < report.funnel["compiled"] / report.funnel["started"]


@pytest.mark.cuda
def test_on_a_gpu_programs_are_useful_and_repeatable(sample):
    _, texts, _ = sample(40, device="cuda")
    assert_useful(texts, 40)
    assert sample(40, "again", device="cuda")[1] == texts

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typed_tools import vocabulary_for

import progsmith
from progsmith.errors import FormatError
from progsmith.languages import get_language
from progsmith.languages.cues import TOKEN_BITS
from progsmith.store import digest_of
from progsmith.syntax.lexer import lex
from progsmith.tokens.kinds import fit_vocabulary, load_vocabulary

OPENCL = get_language("opencl")
TYPED = vocabulary_for("kernel void A(global float* a) { a[0] = sqrt(2.0f); }")


@pytest.mark.parametrize("kind", ["typed", "char"])
def test_corpus_programs_survive_tokenising_and_printing(kind, small_corpus, tiny_settings):
    texts = [
        p.text for p in progsmith.build_corpus(small_corpus, settings=tiny_settings).programs()
    ]
    fitted = fit_vocabulary(kind, texts[:5])  # so that the others have words that it lacks
    vocabulary = load_vocabulary(fitted.kind, fitted.labels)
    for text in texts:
        assert OPENCL.format(vocabulary.decode(vocabulary.encode(text))) == text


def test_a_use_is_counted_back_within_its_group():
    ids = TYPED.encode("kernel void f(int n) { float x = 1, y = 1; int k = n; y = x; }")
    labels = [TYPED.labels[token] for token in ids]
    assert labels.count("<new>") == 5
    assert [label for label in labels[2:] if label[0] == "<" and " " in label] == [
        "<given int 0>",
        "<float 0>",
        "<float 1>",
    ]


def test_any_number_of_variables_can_be_told_apart():
    names = [f"v{number}" for number in range(60)]
    text = (
        f"kernel void f(global float* p) {{ float {', '.join(names)}; *p = {' + '.join(names)}; }}"
    )
    lexemes = lex(TYPED.decode(TYPED.encode(text)))
    declared, used = lexemes[11:130:2], lexemes[-121:-2:2]
    assert declared == used
    assert len(set(used)) == 60


@given(st.text(st.characters(codec="utf-8"), max_size=60))
def test_any_text_can_be_encoded(text):
    reading = TYPED.codec.read(text)
    spelled = TYPED.codec.spell(np.array(reading.tokens, np.int32), reading.names)
    assert [piece for piece in spelled if piece] == lex(text)


@given(st.lists(st.integers(0, len(TYPED) - 1) | st.integers(0, 80), max_size=300))
def test_any_tokens_can_be_decoded(tokens):
    assert len(TYPED.spell(np.array(tokens, np.int32))) == len(tokens)


@pytest.mark.parametrize("opener", ["(", "{", "if (a)", "int b;", "- "])
def test_nesting_and_names_beyond_the_parser_s_limits_still_encode(opener):
    text = "kernel void A(int a) { " + opener * 400
    reading = TYPED.codec.read(text)
    spelled = TYPED.codec.spell(np.array(reading.tokens, np.int32), reading.names)
    assert [piece for piece in spelled if piece] == lex(text)
    assert reading.fault is None


def test_a_vocabulary_with_other_fixed_tokens_is_refused():
    with pytest.raises(FormatError, match="damaged"):
        load_vocabulary("typed", TYPED.labels[:3] + TYPED.labels[4:])


def test_the_fixed_tokens_and_the_cues_are_those_that_saved_models_learned():
    text = (
        "typedef struct { float4 p; } T; float f(T t, int n) { return t.p.x * n; } "
        "kernel void k(global T* a, local float* b, global float* c) { int i = get_global_id(0); "
        "for (int j = 0; j < 4; j++) { b[j] = max(f(a[i], j), 0.5f); } "
        "c[i] = (float2)(b[0], 1).y; }"
    )
    vocabulary = vocabulary_for(text)
    cues = vocabulary.inputs(vocabulary.encode(text)) >> TOKEN_BITS
    # If this changes, raise the model's format version and keep reading the old one.
    assert digest_of(list(vocabulary.dialect.fixed), cues.tolist())[:16] == "68f29a326583569a"

"""Each measure, on inputs that can be worked out by hand or are drawn from a known source."""

import numpy as np
import pytest
from sentences import sentences
from sklearn.metrics import roc_auc_score

from progsmith.analysis.features.constructs import count_constructs, count_operations
from progsmith.errors import SourceError
from progsmith.evaluation import matching, samples
from progsmith.evaluation.classifier import grams
from progsmith.evaluation.copying import nearness
from progsmith.evaluation.coverage import density_and_coverage
from progsmith.evaluation.matching import Comparison, match
from progsmith.evaluation.report import Figure
from progsmith.evaluation.scores import Scores
from progsmith.evaluation.specimens import Specimen
from progsmith.languages import get_language
from progsmith.syntax.lexer import lex
from progsmith.tidying import Flaw, FlawReport

TEXT = get_language("text")


@pytest.fixture(autouse=True)
def few_halvings(monkeypatch):
    monkeypatch.setattr(samples, "HALVINGS", 4)


def specimens(made, human, per_file=1):
    return [
        Specimen.of(TEXT, text, str(number // per_file), is_sample=texts is made)
        for texts in (made, human)
        for number, text in enumerate(texts)
    ]


def classified(made, human, per_file=1, seed=0):
    return samples.Evaluation(TEXT, specimens(made, human, per_file), seed).classify()


def test_the_auc_counts_weighted_pairs_within_folds():
    values, is_sample = np.array([3, 1, 1, 2, 0]), np.array([True, True, False, False, False])
    rows, zeros, weights = np.arange(5), np.zeros(5, int), np.array([1, 3, 2, 1, 1])
    sides = Comparison(rows, is_sample, zeros, rows, rows)
    # The 3 beats all three. The 1 beats one and ties with one.
    assert Scores(sides, zeros, values).auc() == pytest.approx(4.5 / 6)
    assert Scores(sides, zeros, values).auc(weights) == (1 * 4 + 3 * (1 + 2 / 2)) / (4 * 4)
    assert roc_auc_score(is_sample, values, sample_weight=weights) == 10 / 16
    assert Scores(sides, np.array([0, 1, 1, 0, 0]), values).auc() == pytest.approx(2.5 / 3)


def test_weights_balance_each_band_and_drop_one_that_a_side_lacks():
    rows = np.arange(7)
    is_sample, bands = np.array([1, 0, 0, 0, 1, 0, 1], bool), np.array([0, 0, 0, 0, 2, 2, 3])
    sides = Comparison(rows, is_sample, bands, rows, rows)
    assert sides.weights().tolist() == [0.75, 0.25, 0.25, 0.25, 0.5, 0.5, 0]
    assert sides.means(np.array([1, 1, 0, 0, 0, 1, 1])) == (0.75 / 1.25, 0.75 / 1.25)


def test_grams_show_how_names_recur_and_not_what_they_are():
    def of(text, renamed=True):
        return list(grams(lex(text), renamed=renamed))

    assert of("f = f + c")[:5] == ["a", "a =", "a = a", "a = a +", "="]
    assert of("x = sin(y) + x") == of("b = sin(Ga) + b")
    assert {"if ( a .", "a . x -", "x - a .", "- a . b"} <= {*of("if (x.x - c.mb)")}
    assert of("f = c", renamed=False) == ["f", "f =", "f = c", "=", "= c", "c"]


def test_density_and_coverage():
    # With one neighbour the balls are [-1, 1], [0, 2], [1, 5] and [3, 17].
    real, made = np.array([[0], [1], [3], [10]]), np.array([[0.5], [1.5], [20]])
    assert density_and_coverage(real, made, neighbours=1).tolist() == [(2 + 2 + 0) / 3, 3 / 4]


def test_a_program_is_as_near_as_the_nearest_human_program_of_another_file():
    def specimen(file, numbers):
        return Specimen("", file, file == "sample", 1, 1, np.array(numbers, np.uint64))

    programs = [
        specimen("a", range(10)),
        specimen("b", range(5, 15)),
        specimen("a", range(10)),
        specimen("sample", range(6, 15)),
        specimen("sample", range(50, 60)),
        specimen("sample", range(50, 60)),
    ]
    found = nearness(programs, np.arange(6))
    assert found["similarity"].tolist() == [5 / 15, 5 / 15, 5 / 15, 9 / 10, 0, 0]
    assert found["near_copy"].tolist() == [0, 0, 0, 1, 0, 0]


@pytest.mark.parametrize(
    ("body", "loops", "nested"),
    [
        ("for (;;) a++; while (b) { b--; }", 2, 0),
        ("for (;;) for (;;) for (;;) a++;", 3, 2),
        ("do { a++; } while (b); do a++; while (b);", 2, 0),
        ("for (;;) if (a) { b++; } else while (b) b--; for (;;) {}", 3, 1),
        ("for (", 1, 0),
    ],
)
def test_loops(body, loops, nested):
    counts = count_constructs(lex(body), "c")
    assert (counts["loop"], counts["nested_loop"]) == (loops, nested)


def test_constructs_and_operations():
    lexemes = lex("""kernel void A(global float4* a) {
        local int b[4];
        b[0] = a[get_local_id(0)].x * 2 > 1 ? 3 & atomic_inc(&b[1]) : 0;
        printf("a barrier if vector");
    }""")
    used = "branch array floating_point bit_operation work_item_id vector local_memory atomic"
    assert {name: n for name, n in count_constructs(lexemes, "opencl").items() if n} == (
        dict.fromkeys(used.split(), 1)
    )
    assert count_operations(lexemes) == {
        **{"statement": 3, "assignment": 1, "addition": 0, "product": 2},
        **{"comparison": 1, "subscript": 4, "number": 8},
    }


# With 200 programs a side, a cross-validated AUC of one population has a deviation of about 0.04.
CHANCE = pytest.approx(0.5, abs=0.15)


def test_two_halves_of_one_population_cannot_be_told_apart():
    report = classified(sentences(200, 1), sentences(200, 2))
    assert (report.auc, report.human_auc) == (CHANCE, CHANCE)
    assert report.auc_interval[0] < report.auc < report.auc_interval[1]


def test_a_planted_difference_is_found_and_named_on_either_side():
    made = [text.replace("word7 ", "oddity ") for text in sentences(100, 1, (60, 80))]
    human = sentences(100, 2, (60, 80))
    report = classified(made, human)
    assert report.auc > 0.9
    assert report.human_auc == CHANCE
    leads = [next(g for g in report.giveaways if (g.samples > g.humans) == s) for s in (1, 0)]
    assert [lead.gram for lead in leads] == ["oddity", "word7"]
    assert report == classified(made, human)


def test_size_is_no_clue():
    def marked(texts):  # Long texts have a word of their own, on both sides.
        return [text + " long" * (len(text.split()) > 50) for text in texts]

    made = marked(sentences(100, 1) + sentences(300, 2, (60, 80)))
    assert classified(made, marked(sentences(300, 3) + sentences(100, 4, (60, 80)))).auc == CHANCE


def test_neither_twins_nor_the_habits_of_a_file_leak():
    def with_habits(seed):
        return [f"{t} habit{seed}_{n // 4}" for n, t in enumerate(sentences(200, seed))]

    assert classified(with_habits(1), with_habits(2), per_file=4).auc == CHANCE
    made, human = (sentences(200, seed) for seed in (1, 2))
    report = classified(made + [f"{made[0]} twin"] * 300, human * 2)
    assert (report.auc, report.samples.families, report.humans.families) == (CHANCE, 200, 200)


def test_rates_of_flaws_leave_out_a_program_without_a_report():
    made, human = (sentences(21, seed, (30, 30)) for seed in (1, 2))
    dead, unused, odd = (Flaw(kind, 0, "") for kind in ("dead", "unused", "suspicious"))
    reports = dict.fromkeys(made + human, FlawReport((), 5)) | {made[0]: None, human[0]: None}
    reports |= dict.fromkeys(made[1:6], FlawReport((dead, dead, unused, unused), 5))
    reports[human[1]] = FlawReport((odd,), 0)
    evaluation = samples.Evaluation(TEXT, specimens(made, human), 0)
    assert evaluation.flaws([reports[text] for text in evaluation.texts]) == {
        "unused": Figure(5 / 20, 0),
        "suspicious": Figure(0, 1 / 20),
        "dead_statements": Figure(pytest.approx(5 * 0.4 / 20), 0),
    }
    assert evaluation.flaws([None] * 42) == {}


def test_a_huge_side_is_cut_down(monkeypatch):
    monkeypatch.setattr(matching, "MAX_PROGRAMS", 50)
    programs = specimens(sentences(30, 1, (28, 31)), sentences(80, 2, (28, 31)))
    assert np.bincount(match(programs, np.random.default_rng(0)).is_sample).tolist() == [50, 30]


@pytest.mark.parametrize(
    ("made", "per_file", "message"),
    [
        (sentences(19, 1), 1, "too few samples: 19 when"),
        (sentences(3, 1) * 10, 1, "too few samples: 3 when near copies count as one"),
        (sentences(30, 1, (90, 90)), 1, "sizes overlap too little: the samples have 90 to 90 tok"),
        (sentences(30, 1), 10, "the samples lie in too few files: 3 when"),
    ],
    ids=["few", "copies", "sizes", "files"],
)
def test_what_cannot_be_compared_is_refused(made, per_file, message):
    with pytest.raises(SourceError, match=message):
        classified(made, sentences(60, 2), per_file)

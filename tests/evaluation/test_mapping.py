import pytest

from progsmith.errors import SettingsError, SourceError
from progsmith.evaluation import evaluate_mapping
from progsmith.evaluation.estimates import Estimate, Scorer
from progsmith.evaluation.mapping import score
from progsmith.evaluation.timings import TimingRow, Timings
from progsmith.store.tables import read_table

HEADER = "benchmark,comp,rational,mem,localmem,coalesced,atomic,transfer,wgsize,"
HEADER += "runtime_cpu,runtime_gpu\n"


def write(path, rows):
    """Each row is a name, the kernel's `comp`, and its two times."""
    path.write_text(
        HEADER + "".join(f"{n},{c},0,1,0,0,0,0,1,{cpu},{gpu}\n" for n, c, cpu, gpu in rows)
    )
    return path


def test_the_scores_by_hand():
    rows = [TimingRow("s-1.0-A-x", "", (), (4, 1)), TimingRow("s-1.0-A-y", "", (), (1, 2))]
    rows.append(TimingRow("s-1.0-B-x", "", (), (1, 16)))
    found = score(rows, choices=[1, 0, 1], static=0, seed=0)
    assert found.accuracy == pytest.approx(2 / 3)
    assert found.speedup == pytest.approx((4 * 1 / 16) ** (1 / 3))
    assert found.paper_ratio == pytest.approx(((1 / 4 + 1) / 2 + 16) / 2)


def test_synthetic_rows_teach_what_leaving_a_program_out_hides(tmp_path):
    real = [("npb-3.3-A-x", 1, 1, 2), ("npb-3.3-B-x", 2, 1, 2), ("npb-3.3-B-y", 2, 1, 2)]
    real += [("npb-3.3-C-x", 90, 8, 1), ("npb-3.3-C-y", 91, 8, 1), ("other-1.0-D-x", 3, 1, 2)]
    tables = write(tmp_path / "real", real), write(tmp_path / "made", [("1.cl-A", 80, 3, 1)])
    report = evaluate_mapping(*tables, seeds=[1, 2])
    assert (report.programs, report.rows) == (["npb-3.3-A", "npb-3.3-B", "npb-3.3-C"], 5)
    assert (report.static_device, report.static_accuracy) == ("CPU", 0.6)
    assert [(s.accuracy, s.speedup) for s in report.benchmarks_only] == [(0.6, 1)] * 2
    assert [(s.accuracy, s.speedup) for s in report.with_synthetic] == [
        (1, report.best_speedup)
    ] * 2
    assert report.best_speedup == pytest.approx(64 ** (1 / 5))
    assert evaluate_mapping(tables[0], suite="", seeds=[1]).rows == 6


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "has no rows"),
        ([("a-x", 1, 0, 1)], "above 0"),
        ([("a-x", 1, 1, 1)], "one program"),
        ([("a-x", 1, 1, 1), ("Total", 1, 1, 1)], "line 3: 'Total' is no kernel"),
    ],
)
def test_tables_that_cannot_be_evaluated(tmp_path, rows, message):
    with pytest.raises(SourceError, match=message):
        evaluate_mapping(write(tmp_path / "real", rows))


def groups_table(path, rows):
    """Each row is a file, the one feature `x`, whether it is a tie, and three times."""
    lines = ["Benchmark;File;x;Tie;runtime_wg8;runtime_wg64;Runtime WG256"]
    lines += [";".join(map(str, [f"{row[0][-4:]}-k", *row])) for row in rows]
    path.write_text("\n".join(lines))
    return path


def test_any_choices_with_ties_by_suite(tmp_path):
    rows = [("s/a/1.cl", 1, 0, 1, 2, 4), ("s/a/2.cl", 9, 0, 4, 2, 1), ("s/a/3.cl", 2, 0, 1, 2, 4)]
    rows += [("s/b/4.cl", 1, 0, 1, 2, 4), ("s/b/5.cl", 9, 0, 4, 2, 1)]
    rows += [("s/b/6.cl", 9, "TRUE", 8, 8, 8.1)]
    table, out = groups_table(tmp_path / "real", rows), tmp_path / "out.csv"
    options = {"hold_out": "suite", "predictor": "forest", "features": ["x"], "seeds": [0, 1]}
    report = evaluate_mapping(table, out=out, **options)
    assert (report.choices, report.ties) == (["wg8", "wg64", "wg256"], 1)
    assert (report.static_device, report.static_accuracy) == ("wg8", 0.6)
    quality = report.estimates["benchmarks_only"]
    assert quality.accuracy.value == report.benchmarks_only[0].accuracy == 1
    assert quality.speedup.value == pytest.approx((4 * 4 * 8 / 8.1) ** (1 / 6))
    assert [(r.text("suite"), r.text("prediction")) for r in read_table(out)] == [
        *(("a", "wg8"), ("a", "wg256"), ("a", "wg8"), ("b", "wg8"), ("b", "wg256"), ("b", "wg256"))
    ]
    with pytest.raises(SettingsError, match="was not written by"):
        evaluate_mapping(table, out=table, **options)
    with pytest.raises(SourceError, match="one suite"):
        evaluate_mapping(groups_table(table, rows[:3]), **options)
    other = write(tmp_path / "made", [("1.cl-A", 80, 3, 1)])
    with pytest.raises(SourceError, match="no column named x, runtime_wg8"):
        evaluate_mapping(table, other, features=["x"])


def test_an_interval_is_over_programs_and_not_over_their_rows():
    def interval(programs, copies):
        rows = [TimingRow(f"{n}-k", "", (), (1, 2)) for n in range(programs)] * copies
        scorer, choices = Scorer(Timings("ab", rows)), [n % 2 for n in range(programs)] * copies
        assert scorer.gain([choices], [choices]).speedup == Estimate(1, 1, 1)
        return scorer.quality([choices]).accuracy

    assert vars(interval(100, 10)) == pytest.approx(vars(interval(100, 1)))
    # Half of 100 are right, for which the binomial interval is 0.40 to 0.60.
    expected = {"value": 0.5, "low": 0.4, "high": 0.6}
    assert vars(interval(100, 1)) == pytest.approx(expected, abs=0.02)

import pytest

from progsmith.errors import SourceError
from progsmith.evaluation import evaluate_mapping
from progsmith.evaluation.mapping import score
from progsmith.evaluation.timings import TimingRow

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

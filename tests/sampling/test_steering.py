import math
import re
from statistics import mean

import pytest

from progsmith import Settings
from progsmith.analysis.features.measuring import measure_file
from progsmith.analysis.features.vectors import GreweCounts
from progsmith.analysis.inputs import ProgramFile
from progsmith.errors import SourceError
from progsmith.languages import get_language
from progsmith.languages.inspection import describe
from progsmith.pipeline.targets import read_targets
from progsmith.sampling.filters import Filters

OPENCL = get_language("opencl")
HEADER = "kernel,comp,rational,mem,localmem,coalesced,atomic\n"
TARGETS = {"sums": (30, 0, 2, 0, 1, 0), "moves": (1, 1, 12, 0, 12, 0), "tests": (4, 8, 2, 0, 2, 0)}


def counts_of(text):
    return measure_file(ProgramFile("", text), Settings().corpus, None).functions[-1].counts


def write_targets(path, targets):
    path.write_text(HEADER + "".join(f"{n},{','.join(map(str, c))}\n" for n, c in targets.items()))
    return path


def test_steered_programs_come_nearer_for_as_many_tokens(sample, tmp_path):
    like = write_targets(tmp_path / "targets.csv", TARGETS)
    report, steered, manifest = sample(6, like=like)
    free, unsteered, _ = sample(60, "free")
    assert free.tokens_generated >= report.tokens_generated
    vectors = {name: GreweCounts(*counts).vector() for name, counts in TARGETS.items()}

    def mean_distance(texts):
        found = [counts_of(text).vector() for text in texts]
        return mean(min(math.dist(target, own) for own in found) for target in vectors.values())

    assert mean_distance(steered) <= mean_distance(unsteered) / 2
    assert report.target_distances.keys() == TARGETS.keys()
    for text, entry in zip(steered, manifest, strict=True):
        assert entry["features"] == counts_of(text)._asdict()
        distance = math.dist(vectors[entry["target"]], counts_of(text).vector())
        assert entry["distance"] == pytest.approx(distance, abs=1e-3)
    assert sample(3, "again", like=like, batch_size=2)[1] == steered[:3]


def test_the_first_targets_span_them_all(tmp_path):
    targets = {f"k{n}": (comp, 0, 1, 0, 0, 0) for n, comp in enumerate([1, 2, 2, 3, 4, 90, 40])}
    found = read_targets(write_targets(tmp_path / "t.CSV", targets), OPENCL, Settings())
    assert [target.counts.comp for target in found.targets] == [3, 90, 40, 1, 2, 4]
    with pytest.raises(SourceError, match="line 2: counts must be from 0"):
        read_targets(write_targets(tmp_path / "t.csv", {"k": (-1,) * 6}), OPENCL, Settings())


@pytest.mark.parametrize("label", ["Total", ""])
def test_a_title_and_a_row_of_totals_are_no_targets(tmp_path, label):
    path = write_targets(tmp_path / "t.csv", TARGETS)
    clean = read_targets(path, OPENCL, Settings())
    path.write_text(f"My kernels\n\n{path.read_text()}")
    assert read_targets(path, OPENCL, Settings()) == clean
    path.write_text(f"{path.read_text()}{label},35,9,16,0,15,0\n")
    with pytest.raises(SourceError, match=r"line 7: .*no kernel.*; remove that row"):
        read_targets(path, OPENCL, Settings())


def test_a_near_copy_of_a_target_is_refused(model, tiny_settings, small_corpus):
    targets = read_targets(small_corpus / "algebra.cl", OPENCL, tiny_settings)
    review = describe(OPENCL, (small_corpus / "algebra.cl").read_text(), None)
    settings = tiny_settings.updated(
        {"sampling.require_novel": False, "sampling.max_tokens": 8000}
    ).sampling
    assert Filters(OPENCL, model.novelty, settings).screen(review) is None
    loss = Filters(OPENCL, model.novelty, settings, targets.functions).screen(review)
    assert loss.reason == "near copy of a target"


NESTED = """kernel void nested(global const float* a, global float* b, int n) {
  int i = get_global_id(0);
  float unused = a[0] * a[1], s = 0;
  for (int j = 0; j < n; j++)
    for (int k = 0; k < WIDTH; k++)
      s += a[(i * n + j) * WIDTH + k];
  b[i] = s;
}"""


def test_a_target_is_repaired_and_cleaned_up_and_gives_its_depth(ask, tmp_path, caplog):
    (tmp_path / "nested.cl").write_text(NESTED)
    (tmp_path / "unsound.cl").write_text("kernel void odd(global int* a) { int x; a[0] = x; }")
    (tmp_path / "broken.cl").write_text("kernel void broken(global int* a) { a[0] = ; }")
    found = {each.name: each.profile for each in read_targets(tmp_path, OPENCL, Settings()).targets}
    assert [message.split()[0] for message in caplog.messages] == [str(tmp_path / "broken.cl")]
    assert found.keys() == {"nested.cl:nested", "unsound.cl:odd"}
    assert found["nested.cl:nested"].counts.mem == 2
    for sample in ask(3, like=tmp_path / "nested.cl", like_attempts=2):
        assert sample.facts["loop_depth"] == sample.facts["target_loop_depth"] == 2
        assert sample.facts["contract"] and len(re.findall(r"(for|while) \(", sample.text)) >= 2

import pytest

from progsmith import ProgsmithError, Settings
from progsmith.analysis.features.profiles import profile_of
from progsmith.analysis.features.structure import Accesses, structure_of
from progsmith.analysis.traits import traits_of
from progsmith.config.traits import Trait
from progsmith.languages.opencl.checking import parse_together

HEAD = "kernel void f(global int* a, global int* b, int n) { int i = get_global_id(0);"
LOOP = "for (int k = 0; k < n; k++)"


def tree_of(body, before=""):
    [parsed] = parse_together([f"{before}{HEAD} {body} }}"], [])
    return parsed.tree


@pytest.mark.parametrize(
    ("body", "traits"),
    [
        ("a[i] = b[i];", ""),
        ("do { a[i] = 1; } while (0);", ""),
        (f"{LOOP} a[i * n + k] += b[k];", "loop"),
        ("for (int k = i; k < n; k += n / 2) a[k] = 1;", "loop"),
        (f"int s = 0; {LOOP} s += n; a[i] = s;", "loop"),
        (f"{LOOP} {{ int t = 1; t += b[k]; a[k] = t; }}", "loop"),
        (f"{LOOP} a[i] += b[k];", "loop reduction"),
        (f"int s = 0; {LOOP} s = max(b[k], s); a[i] = s;", "loop reduction"),
        (f"{LOOP} a[k] = 1; {LOOP} b[k] = 1;", "loop"),
        (f"while (n--) {LOOP} a[k] = 1;", "loop nested-loop"),
        (f"{LOOP} {LOOP} {LOOP} {LOOP} a[k] = 1;", "loop nested-loop triple-loop"),
        ("a[i] = i < n ? 1 : 2;", "branch"),
        ("int j = b[i] + 1; a[i] = a[j];", "gather"),
        ("a[i] = b[i] * 0.5f;", "float"),
        ("a[i] = sqrt((float)b[i]);", "float maths"),
        ("a[get_group_id(1)] = get_global_size(2);", "2d"),
        ("a[get_global_id(2)] = 1;", "2d 3d"),
        ("local int t[4]; t[i] = 1; a[i] = t[0];", "local-memory"),
        ("barrier(CLK_GLOBAL_MEM_FENCE);", "barrier"),
        ("atomic_inc(a);", "atomic"),
        ("vstore2(vload2(i, b), i, a);", "vector"),
    ],
)
def test_the_traits_of_a_kernel(body, traits):
    assert traits_of(tree_of(body)).keys() == set(traits.split())


def test_helpers_and_images_and_where_a_trait_first_shows():
    helper = (
        "int width(read_only image2d_t m) { return get_image_width(m); } int one() { return 1; }"
    )
    found = traits_of(tree_of("a[i] = one();", helper))
    assert found == {"image": helper.index("read_only"), "helper": len(f"{helper}{HEAD} a[i] = ")}


def test_loops_and_accesses_are_counted_by_kind():
    body = f"int row = i * n; {LOOP} {{ a[k * n + i] = b[row + k] + b[k]; {LOOP} a[b[i + 1]]++; }}"
    structure = structure_of(tree_of(body))
    assert (structure.loops, structure.depth) == ((1, 1, 0), 2)
    assert structure.accesses == Accesses(contiguous=2, strided=1, uniform=1, indirect=1)


def test_a_kernel_of_the_same_structure_is_nearer_than_one_of_the_same_counts():
    def profile(body):
        return profile_of(f"{HEAD} {body} }}", None)

    target = profile(f"int s = 0; {LOOP} s += b[i * n + k]; a[i] = s;")
    padded = profile("a[i] = (b[i * n + i] < n);")
    alike = profile(f"int s = 1; {LOOP} s ^= b[i * n + k] * b[k]; a[i] = s;")
    assert padded.counts == target.counts != alike.counts
    assert target.mismatch(target) == 0 < target.mismatch(alike) < target.mismatch(padded) / 1.5
    assert target.instructions["llvm:phi"] > 0


@pytest.mark.parametrize(
    "typed", [["2D", "Local_Memory"], "local memory, 2d", "2d local-memory", ["2d;LocalMemory,"]]
)
def test_traits_are_read_as_people_type_them(typed):
    assert Settings(sampling={"with_traits": typed}).sampling.with_traits == ("2d", "local-memory")


def test_each_trait_is_known_in_the_plural():
    plurals = [
        f"{trait}{'es' if trait == 'branch' else 's'}" for trait in Trait if trait != "maths"
    ]
    assert Settings(sampling={"without_traits": [*plurals, "math"]}).sampling.traits.keys() == {
        *Trait
    }


@pytest.mark.parametrize(
    ("sampling", "said"),
    [
        ({"with_traits": "lop"}, "'lop' is no trait; choose from loop, "),
        ({"with_traits": "atomic", "without_traits": "atomic"}, "with atomic and without atomic"),
        ({"with_traits": "reduction", "without_traits": "loop"}, "with reduction and without loop"),
        ({"with_traits": "loop", "guided": False}, "needs guided sampling"),
    ],
)
def test_a_request_that_nothing_could_meet_is_refused(sampling, said):
    with pytest.raises(ProgsmithError, match=said):
        Settings(sampling=sampling)

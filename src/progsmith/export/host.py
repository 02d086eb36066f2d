"""Prints the host program of a kernel: its launches, as functions of `n`, and their checksums."""

import json
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence

from progsmith.contracts.checksums import Checksum
from progsmith.contracts.contract import Contract
from progsmith.contracts.launch import Argument, Launch
from progsmith.syntax.wrapping import wrap

MOST_GROUP_ITEMS = {"c": 4096, "cuda": 1024}
_KINDS = {"global": "BUFFER", "constant": "BUFFER"}

_HOST = """\
/* {origin} */
#include "../common/benchmark.h"

static void with_launch(long n, Action* action, void* context) {{
  const Argument arguments[] = {{
{arguments}
  }};
  const Range range = {{{axes}, {{{global_size}}}, {{{local_size}}}}};
  (void)n;
  action(&(Launch){{range, arguments, COUNT(arguments)}}, context);
}}

/* For each n, the checksum that an OpenCL device gave, and how far another may be from it. */
static const Checksum checksums[] = {{
{checksums}
}};

int main(int argc, char** argv) {{
  const Benchmark benchmark = {{
      .name = {name}, .kernel = {kernel}, .build_options = {options}, .seed = {seed}u,
      .least_n = {least_n}, .most_n = {most_n}, .with_launch = with_launch,
      .checksums = checksums, .checksum_count = COUNT(checksums)}};
  return run_benchmark(&benchmark, argc, argv);
}}
"""
_PROVED = "The kernel is proved to be defined under these launches, for every n below."
_ESTIMATED = "The kernel passed a check on a device, but nothing is proved of these launches."


def obstacle(launches: Collection[Launch], language: str) -> str:
    """Say why no host can make these launches, if none can."""
    for argument in (argument for launch in launches for argument in launch.arguments):
        if argument.margin:
            return f"it may read before the start of {argument.name}"
        if argument.image and argument.image.endswith("array"):
            return f"{argument.name} is an array of images, which the host cannot make"
        if any(of == "float16" for _, of, _ in argument.fields):
            return f"{argument.name} holds the type half, which the host cannot make"
    if len(set(map(_without_sizes, launches))) > 1:
        return "its launches differ in more than their sizes and integers"
    largest = max(launch.group_items for launch in launches)
    most = MOST_GROUP_ITEMS.get(language, largest)
    return f"its work-groups have over {most:,} work-items" if largest > most else ""


def host_program(
    name: str,
    checksums: Mapping[Launch, Checksum],
    contract: Contract | None,
    build_options: str,
    tolerance: float,
) -> str:
    """Without a contract, the launches that have checksums are the only ones."""
    launches = sorted(checksums, key=lambda launch: launch.work_items)
    first, arguments = launches[0], []
    for index, own in enumerate(zip(*(launch.arguments for launch in launches), strict=True)):
        shape, integers = _by_launch(a.shape for a in own), _by_launch(a.integers for a in own)
        if contract:
            required = contract.requirements[index]
            shape = list(map(_polynomial, required.shape)) or shape
            integers = [_polynomial(required.value)] * 2 if required.value else integers
        arguments += wrap(_described(own[0], shape, integers), " " * 6)
    global_size, rows = _by_launch(launch.global_size for launch in launches), []
    for index, launch in enumerate(launches):
        n, found = contract.n_for(launch.work_items) if contract else index, checksums[launch]
        rows.append(f"    {{{n}, {found.value:.6f}, {found.slack(tolerance) + 1e-6:.3g}}},")
    return _HOST.format(
        origin=_PROVED if contract else _ESTIMATED,
        arguments="\n".join(arguments),
        axes=len(first.global_size),
        global_size=_three(
            list(map(_polynomial, contract.global_size)) if contract else global_size
        ),
        local_size=_three(_by_launch(launch.local_size for launch in launches)),
        checksums="\n".join(rows),
        name=_string(name),
        kernel=_string(first.kernel),
        options=_string(build_options),
        seed=first.seed % 2**64,
        least_n=contract.least_n if contract else 0,
        most_n=contract.most_n if contract else len(launches) - 1,
    )


def _without_sizes(launch: Launch) -> Hashable:
    arguments = tuple((a.fields, a.floats, a.writable, len(a.shape)) for a in launch.arguments)
    return launch.seed, len(launch.global_size), arguments


def _by_launch(vectors: Iterable[Sequence[int]]) -> list[str]:
    """Give an expression for each component of a vector that each launch has."""
    columns = (list(map(_integer, column)) for column in zip(*vectors, strict=True))
    return [own[0] if len(set(own)) == 1 else f"BY_LAUNCH({', '.join(own)})" for own in columns]


def _described(argument: Argument, shape: Sequence[str], integers: Sequence[str]) -> list[str]:
    """Give its initialiser, in pieces between which a line may end."""
    kind, kinds = _KINDS.get(argument.kind, argument.kind.upper()), {f[1] for f in argument.fields}
    parts = [_string(argument.name), kind, f".stride = {argument.stride}"]
    if argument.kind not in ("value", "sampler"):
        parts.append(f".shape = {{{', '.join(shape)}}}")
    fields = [f"{{{at}, {of.removeprefix('u').upper()}, {n}}}" for at, of, n in argument.fields]
    if argument.kind == "local":
        fields, kinds = [], set()
    parts += [f"FIELDS({', '.join(fields)})"] * bool(fields)
    if any("int" in of for of in kinds):
        parts.append(f".integers = {{{', '.join(integers)}}}")
    if any("float" in of for of in kinds):
        parts.append(f".floats = {{{argument.floats[0]!r}, {argument.floats[1]!r}}}")
    parts += [".is_written = true"] * argument.writable
    parts += [".is_unsigned = true"] * bool(argument.image and "uint32" in kinds)
    first, *others = parts
    return ["{", first, *(piece for part in others for piece in (",", f" {part}")), "}", ","]


def _polynomial(coefficients: Sequence[int]) -> str:
    terms = [
        " * ".join([_integer(factor)] * (factor != 1 or not power) + ["n"] * power)
        for power, factor in reversed(list(enumerate(coefficients)))
        if factor
    ]
    return " + ".join(terms).replace("+ -", "- ") or "0"


def _integer(value: int) -> str:
    return f"({value + 1} - 1)" if value == -(2**63) else str(value)


def _three(sides: Sequence[str]) -> str:
    return ", ".join([*sides, "1", "1"][:3])


def _string(text: str) -> str:
    """JSON's escapes are C's too. Two question marks could begin a trigraph."""
    return json.dumps(text, ensure_ascii=False).replace("?", r"\?")

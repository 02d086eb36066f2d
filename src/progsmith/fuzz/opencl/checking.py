"""Reconditions a kernel, and proves that it is defined under its launch."""

from collections.abc import Mapping

from progsmith.contracts.launch import Argument, Launch
from progsmith.contracts.prover.one_launch import prove_launch
from progsmith.contracts.prover.trace import Unproved
from progsmith.formats.campaign import Case
from progsmith.fuzz.languages import Checked, Undefined, tree_of
from progsmith.fuzz.opencl.reconditioning import reconditioned
from progsmith.languages.opencl.checking import check_alone, parse_together
from progsmith.syntax.nodes import TranslationUnit
from progsmith.syntax.printer import Unprintable, to_source
from progsmith.syntax.traversal import deep_recursion

_MOST_BYTES = 1 << 22
_DOUBTFUL = ("-Wincompatible-pointer-types", "-Wpointer-sign", "-Wreturn-type")


def launched(
    global_size: tuple[int, ...], local_size: tuple[int, ...], scalars: Mapping[str, int]
) -> Case:
    """Give what `check` needs to know of a launch. It works out the rest."""
    arguments = [Argument(name=name, kind="value", integers=(v, v)) for name, v in scalars.items()]
    sizes = {"global_size": global_size, "local_size": local_size}
    launch = Launch(kernel="", seed=0, arguments=tuple(arguments), **sizes)
    return Case(text="", launch=launch.to_json())


@deep_recursion()
def check(text: str, like: Case, steps: int) -> Checked:
    """The range and the scalars are those of the other case, and buffers are as long as needed."""
    tree, old = parsed(text), Launch.from_json(like.launch)
    scalars = {each.name: each.integers[0] for each in old.arguments if each.kind == "value"}
    try:
        if (exact := reconditioned(tree)) is not tree:
            tree = parsed(text := to_source(exact))
            if reconditioned(tree) is not tree:
                raise Undefined("its floats cannot be made exact")
        contract = prove_launch(tree, old.global_size, old.local_size, scalars)
    except Unprintable as error:
        raise Undefined(str(error), error.node.span.start) from None
    except Unproved as unproved:
        raise Undefined(unproved.fault.value, unproved.offset) from None
    launch = contract.launch(1)
    needed = sum(contract.steps) * launch.work_items
    if needed > steps or launch.bytes > _MOST_BYTES:
        raise Undefined("it needs too much time or memory")
    return Checked(Case(text=text, launch=launch.to_json()), tree, needed)


def parsed(text: str) -> TranslationUnit:
    return tree_of(parse_together([text], _DOUBTFUL)[0], lambda: check_alone(text))

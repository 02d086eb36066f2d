"""Holds the prover against Oclgrind, on a folder of kernels and on mutants of them.

    python benchmarks/contract_check.py FOLDER [--count 200] [--mutants 2]

FOLDER holds samples, or programs from `progsmith corpus export`. Each text that gets a contract is
run at two sizes of it. A mutant that is refused is run under its original's launch, which shows
whether the mutants and the oracle can find anything. Each wrong proof is printed.
"""

import argparse
import re
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple

from measure import print_table
from mutants import mutant
from simulator import Simulated, executed_share, open_simulator

from progsmith.contracts.contract import Contract
from progsmith.contracts.proving import prove_kernel
from progsmith.languages.opencl.checking import parse_together
from progsmith.languages.protocol import Problem
from progsmith.syntax.nodes import TranslationUnit

_BATCH = 32
TRAITS = {
    "a loop": r"\b(for|while) \(",
    "a second dimension": r"_id\([12]\)",
    "local memory and a barrier": r"(?s)\blocal\b.*\bbarrier\(",
    "vectors": r"\b(u?char|u?short|u?int|u?long|float|double)(2|3|4|8|16)\b",
    "an atomic": r"\batom(ic)?_",
}


class Attempt(NamedTuple):
    text: str
    tree: TranslationUnit
    result: Contract | Problem


def attempts(texts: Sequence[str]) -> Iterator[Attempt]:
    """Try to prove each text that compiles."""
    for start in range(0, len(texts), _BATCH):
        batch = texts[start : start + _BATCH]
        for text, parsed in zip(batch, parse_together(batch, []), strict=True):
            if parsed:
                yield Attempt(text, parsed.tree, prove_kernel(parsed.tree))


def complaint(simulate: partial[Simulated], text: str, contract: Contract, seed: int) -> str:
    sizes = (1, 3 if len(contract.local_size) == 1 else 2)
    runs = (simulate(text, contract.launch(n, seed + n)).complaint for n in sizes)
    return next(filter(None, runs), "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--mutants", type=int, default=2, help="how many of each proved kernel")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    random = Random(arguments.seed)
    if not (paths := sorted(p for p in arguments.folder.rglob("*") if p.suffix in (".cl", ".txt"))):
        parser.error(f"{arguments.folder} holds no kernels")
    texts = [path.read_text() for path in random.sample(paths, min(arguments.count, len(paths)))]
    counts: Counter[str] = Counter()
    shares = []

    def check(kind: str, text: str, contract: Contract) -> None:
        counts[f"{kind} that are proved"] += 1
        counts[f"{kind} that are proved, and fail"] += bool(
            said := complaint(simulate, text, contract, arguments.seed)
        )
        if said:
            print(f"{said}\n{contract.to_json()}\n{text}", flush=True)

    with open_simulator() as simulate:
        for text, tree, contract in attempts(texts):
            counts["Kernels"] += 1
            if isinstance(contract, Problem):
                continue
            check("Kernels", text, contract)
            shares.append(executed_share(simulate, text, tree, launch := contract.launch(1)))
            for each in attempts([mutant(text, random) for _ in range(arguments.mutants)]):
                counts["Mutants"] += 1
                if isinstance(each.result, Contract):
                    check("Mutants", each.text, each.result)
                else:
                    counts["Mutants that are refused, and fail"] += bool(
                        simulate(each.text, launch).complaint
                    )
    rows: list[tuple[str, object]] = [*sorted(counts.items())]
    rows.append(
        ("Statements that execute, as a mean share", f"{statistics.mean(shares or [0]):.0%}")
    )
    for name, pattern in TRAITS.items():
        every = [path.read_text() for path in paths]
        rows.append(
            (f"With {name}", f"{statistics.mean(bool(re.search(pattern, t)) for t in every):.1%}")
        )
    print_table("Contracts on Oclgrind", ["", ""], rows)


if __name__ == "__main__":
    main()

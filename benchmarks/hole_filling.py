"""Cuts one statement from each of some kernels, has the hole filled, and checks the fill.

    python benchmarks/hole_filling.py SOURCE [--fills 1 4]

A fill is live if the kernel without it does not compile, or gives other code at -O1.
"""

import argparse
import logging
import re
import time
from collections import Counter
from random import Random
from statistics import median

from measure import print_table
from outside_clang import code_of

import progsmith
from progsmith.models.ready_made import ready_made_model
from progsmith.syntax.lexer import lex

# A statement of the normalised layout that ends with a semicolon, and any lines that it runs on to.
_STATEMENT = re.compile(
    r"(?<=\n)(?<![,(+*/=&|?:-]\n) +(?!for |if |else|while |case |default|[ }])[^;{}]*;(?=\n)"
)


def cut(text: str, random: Random) -> tuple[str, str, str] | None:
    """Give what precedes a random statement of the kernel, the statement, and what follows."""
    found = list(_STATEMENT.finditer(text, text.rindex("kernel ")))
    if not found:
        return None
    chosen = random.choice(found)
    return text[: chosen.start()], chosen[0], text[chosen.end() :]


def outcome(model: progsmith.Model, parts: tuple[str, str, str], changes: dict) -> list[str]:
    before, statement, after = parts
    try:
        settings = {"sampling.prompt": f"{before}<hole>{after}", **changes}
        [sample] = progsmith.iter_samples(model, 1, settings=settings)
    except progsmith.ProgsmithError as error:
        print(f"{statement.strip()}: {error}")
        return []
    fill = lex(sample.text)[len(lex(before)) : -len(lex(after))]
    code = code_of(sample.text, 1)
    is_live = code and code != code_of(f"{before};{after}", 1)
    if not is_live:
        print(f"{statement.strip()}: dead or invalid: {' '.join(fill)}")
    facts = {
        "valid": code,
        "live": is_live,
        "proved": sample.facts.get("contract"),
        "the same code as before": code == code_of("".join(parts), 1),
    }
    return [name for name, holds in facts.items() if holds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", help="kernels that the model has not seen")
    parser.add_argument("--model", default=ready_made_model("opencl"))
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--fills", type=int, nargs="+", default=[4])
    parser.add_argument("--no-sound", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.getLogger("progsmith").setLevel(logging.ERROR)
    random, model = Random(arguments.seed), progsmith.Model.load(arguments.model)
    texts = [program.text for program in progsmith.build_corpus(arguments.source).programs()]
    random.shuffle(texts)
    holes = [parts for text in texts if (parts := cut(text, random))][: arguments.count]
    columns, rows = ["valid", "live", "proved", "the same code as before"], []
    for fills in arguments.fills:
        changes = {"sampling.fills": fills} | (
            {"sampling.sound": False} if arguments.no_sound else {}
        )
        counts, times = Counter[str](), []
        for parts in holes:
            started = time.perf_counter()
            counts.update(outcome(model, parts, changes))
            times.append(time.perf_counter() - started)
        rows.append([fills, *(counts[column] for column in columns), median(times), max(times)])
    print_table(f"{len(holes)} holes", ["fills", *columns, "median seconds", "most"], rows)


if __name__ == "__main__":
    main()

"""Sound, useful programs a second, beside CLgen's recipe and the limit that our own model sets.

    python benchmarks/sample_speed.py MODEL --clgen clgen-recipe.safetensors --judge judge.py \\
        --corpus EXPORTED --audit audit.py

The limit is the model decoding and drawing at the sampler's batch size, with no parser, masks or
checks, each row as long as a real program. `clgen_recipe.py` trains the other baseline.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import clgen_recipe
import numpy as np
from judging import add_judge_arguments, figures_of, judge
from measure import measure, print_table

import progsmith
from progsmith.languages.scopes import ROW_LENGTH, TOKEN
from progsmith.models import make_decoder
from progsmith.sampling.drawing import draw
from progsmith.sampling.loop_factory import DEFAULT_SLOTS
from progsmith.training import pick_device


def decode_freely(
    folder: Path, settings: progsmith.Settings, lengths: list[int], seconds: float
) -> float:
    """Tokens a second. A row starts afresh at a length drawn from `lengths`."""
    network, device = progsmith.Model.load(folder).network, pick_device(settings.device)
    rows, random = DEFAULT_SLOTS[device.type], np.random.default_rng(0)
    slots, streams = (
        np.arange(rows, dtype=np.int32),
        random.integers(2**63, size=rows, dtype=np.uint64),
    )
    tokens, positions, ends = (
        np.ones(rows, np.int32),
        np.zeros(rows, np.int32),
        random.choice(lengths, rows),
    )
    scopes = np.zeros((rows, ROW_LENGTH), np.int64)  # Without a parser there are no names.
    with make_decoder(network, rows, max(lengths), device) as decoder:
        steps, started = -1, time.perf_counter()
        while steps < 1 or time.perf_counter() - started < seconds:
            scopes[:, TOKEN] = tokens
            logits = decoder.step(slots, scopes if network.spec.pointer else tokens, positions)
            tokens = draw(logits, slots, streams, None, settings.sampling)
            positions += 1
            ended = positions == ends
            positions[ended], ends[ended] = 0, random.choice(lengths, ended.sum())
            if (steps := steps + 1) == 0:  # the first step loaded the compiled code
                started = time.perf_counter()
        return rows * steps / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("--clgen", type=Path, help="weights written by clgen_recipe.py")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--clgen-seconds", type=float, default=90)
    parser.add_argument("--audit", type=Path, help="a script that counts the sound programs")
    add_judge_arguments(parser)
    arguments = parser.parse_args()
    settings = progsmith.Settings(device=arguments.device)

    with tempfile.TemporaryDirectory() as out:
        ours = measure(progsmith.sample, arguments.model, arguments.count, out, settings=settings)
        verdicts = judge(Path(out), arguments)
        audited = figures_of(arguments.audit, out) if arguments.audit else {}
        lines = Path(out, "manifest.jsonl").read_text().splitlines()
    report, lengths = ours.result, [json.loads(line)["tokens"] for line in lines]
    useful = verdicts["useful"] / verdicts["samples"] if verdicts else 1
    useful *= audited["sound"] / audited["samples"] if audited else 1
    counted = ", ".join(["sound"] * bool(audited) + ["useful"] * bool(verdicts)) or "emitted"
    programs, tokens = (
        useful * report.emitted / report.seconds,
        report.tokens_emitted / report.seconds,
    )
    limit = measure(decode_freely, arguments.model, settings, lengths, min(report.seconds, 20))
    rows = [
        [f"progsmith, {counted}", programs, tokens, ours.peak_mib],
        ["the model alone", "", limit.result, limit.peak_mib],
    ]
    ratios = [f"Emitted tokens are {tokens / limit.result:.0%} of the limit."]
    ratios += [json.dumps(each) for each in (verdicts, audited) if each]
    if arguments.clgen:
        peer = measure(clgen_recipe.generate, arguments.clgen, arguments.clgen_seconds)
        done = peer.result
        rate = done["compiling"] / done["seconds"]
        rows.append(
            ["CLgen's recipe, compiling", rate, done["tokens"] / done["seconds"], peer.peak_mib]
        )
        ratios.append(
            f"Programs are {programs / rate:.0f} times CLgen's recipe, in which {done['compiling']}"
            f" of {done['samples']} samples compiled ({done['distinct']} distinct)."
        )
    title = f"Sampling {arguments.count:,} programs on {arguments.device}"
    print_table(title, ["", "programs/s", "tokens/s", "peak MiB"], rows)
    print("", *ratios, sep="\n")


if __name__ == "__main__":
    main()

"""Sound, useful programs a second, beside the first release and the limit that the network sets.

    python benchmarks/sample_speed.py MODEL [--first-release FOLDER]

The limit is the network decoding and drawing at the sampler's batch size, with no parser, masks or
checks, each row as long as a real program. `first_release.py` prepares that folder.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import first_release
import numpy as np
from judging import judge, useful_kernels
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
    parser.add_argument("--first-release", type=Path)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--unjudged", action="store_true", help="without clang and Oclgrind")
    arguments = parser.parse_args()
    model, count, release = arguments.model, arguments.count, arguments.first_release
    settings = progsmith.Settings(device=arguments.device)
    with tempfile.TemporaryDirectory() as scratch:
        out, theirs = Path(scratch, "now"), Path(scratch, "then")
        ours = measure(progsmith.sample, model, count, out, settings=settings)
        earlier = first_release.sample(release, count, theirs) if release else {}
        lines = (out / "manifest.jsonl").read_text().splitlines()
        report, lengths = ours.result, [json.loads(line)["tokens"] for line in lines]
        limit = measure(decode_freely, model, settings, lengths, min(report.seconds, 20))
        rate, tokens = count / report.seconds, report.tokens_emitted / report.seconds
        rows = [["Emitted", rate, tokens, ours.peak_mib]]
        notes = [
            f"Emitted tokens are {tokens / limit.result:.0%} of the limit.",
            f"{report.tokens_generated / report.tokens_emitted:.2f} tokens are drawn for each.",
        ]
        if not arguments.unjudged:
            useful, rate = (
                n / report.seconds for n in judge(out, progsmith.Model.load(model).novelty)
            )
            rows += [["Useful", useful, "", ""], ["Sound and useful", rate, "", ""]]
        rows.append(["The network alone", "", limit.result, limit.peak_mib])
        if earlier:
            useful, _ = useful_kernels(theirs, progsmith.Model.load(release / "model").novelty)
            baseline = useful / earlier["seconds"]
            rows.append(["First release, useful and unproved", baseline, "", ""])
            notes.append(f"The rate is {rate / baseline:.2f} of the first release's.")
    title = f"Sampling {count:,} programs on {arguments.device}"
    print_table(title, ["", "programs/s", "tokens/s", "peak MiB"], rows)
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()

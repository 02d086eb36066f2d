"""Whether the rate and the memory hold as a run grows tenfold, and how full a GPU's steps are.

    python benchmarks/sample_scale.py MODEL [--as-on-a-gpu]

With `--as-on-a-gpu`, the CPU runs the GPU's decoder with the GPU's batch. Only CUDA is left out.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import patch

from measure import measure, print_table

import progsmith
from progsmith.models import make_decoder
from progsmith.models.decoding.paged import PagedDecoder
from progsmith.sampling.loop_factory import DEFAULT_SLOTS


def sample(count: int, arguments: argparse.Namespace) -> tuple[progsmith.SampleReport, list[Any]]:
    """Also give the share of live rows and the size of the cache, if it is paged."""
    settings, decoders = progsmith.Settings(device=arguments.device), []
    if arguments.as_on_a_gpu:
        settings = settings.updated({"sampling.batch_size": DEFAULT_SLOTS["cuda"]})

    def watched(*sizes: Any) -> Any:
        decoders.append((PagedDecoder if arguments.as_on_a_gpu else make_decoder)(*sizes))
        return decoders[0]

    with (
        tempfile.TemporaryDirectory() as out,
        patch("progsmith.sampling.batch.make_decoder", watched),
    ):
        report = progsmith.sample(arguments.model, count, out, settings=settings)
    if not isinstance(decoder := decoders[0], PagedDecoder):
        return report, ["", "", ""]
    live, drawing = (
        rows / decoder.rows_decoded for rows in (decoder.rows_listed, report.tokens_generated)
    )
    return report, [f"{live:.1%}", f"{drawing:.1%}", decoder.cache_bytes / 2**20]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[2000, 20_000])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--as-on-a-gpu", action="store_true")
    arguments, rows = parser.parse_args(), []
    for count in arguments.counts:
        run = measure(sample, count, arguments)
        report, decoded = run.result
        kept = f"{report.emitted / report.funnel['started']:.1%}"
        rows.append([count, report.seconds, count / report.seconds, kept, run.peak_mib, *decoded])
    columns = ["programs", "seconds", "programs/s", "kept", "peak MiB"]
    print_table("Longer runs", [*columns, "live rows", "rows that draw", "cache MiB"], rows)


if __name__ == "__main__":
    main()

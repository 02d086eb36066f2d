"""Runs a config through the pipeline, and keeps the folders and files that CLgen's users expect.

The pipeline names its folders after what they hold, which is known only once they are built.
CLgen's names, `corpus/encoded/ID` and `model/ID`, are known beforehand, and are links to those.
"""

import hashlib
import logging
import os
import shutil
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from google.protobuf import text_format

import progsmith
from progsmith.clgen.schema import new_message
from progsmith.clgen.translation import Config
from progsmith.config import Settings
from progsmith.config.identity import identity_of
from progsmith.errors import SamplingError, SettingsError
from progsmith.formats.model import DESCRIPTION
from progsmith.observers import Sample
from progsmith.progress import Progress, silent
from progsmith.store import HashCache, atomic_write, digest_of

if TYPE_CHECKING:
    from progsmith import Corpus, Model
    from progsmith.training import EpochReport

logger = logging.getLogger(__name__)


class Instance:
    def __init__(self, config: Config, settings: Settings, progress: Progress = silent) -> None:
        self._config, self._settings, self._progress = config, settings, progress
        self._root = settings.work_dir.absolute()

    @property
    def corpus_folder(self) -> Path:
        tokens = identity_of(self._settings.tokens)
        return self._root / "corpus" / "encoded" / _id(self._preprocessed_folder.name, tokens)

    @property
    def model_folder(self) -> Path:
        settings = self._settings
        if settings.pretrained_model:
            description = (settings.pretrained_model / DESCRIPTION).read_text("utf-8")
            return self._root / "model" / _id(description)
        if not self._config.model:
            raise SettingsError("the config describes no model")
        shape = identity_of(settings.model)
        training = identity_of(settings.training, exclude={"epochs"})
        return self._root / "model" / _id(self.corpus_folder.name, shape, training)

    @property
    def sampler_folder(self) -> Path:
        if not self._config.sampler:
            raise SettingsError("the config describes no sampler")
        message = text_format.MessageToString(self._config.sampler.proto)
        return self.model_folder / "samples" / _id(message, self._settings.sampling.guided)

    def build_corpus(self) -> "Corpus":
        corpus = progsmith.build_corpus(self.sources(), self._settings, self._progress)
        _link(self._preprocessed_folder, corpus.path)
        summary = corpus.summary
        logger.info(
            "Corpus %s: kept %s of %s files",
            *(self._content_id, f"{summary.files_with_programs:,}", f"{summary.files:,}"),
        )
        return corpus

    def encode(self) -> Path:
        """Build the corpus and its tokens. Return the folder that training would use."""
        from progsmith.pipeline import locate

        locations = locate(self.build_corpus().path, self._settings, self._progress)
        _link(self.corpus_folder, locations.tokens)
        return locations.run

    def train(self, out: Path | None = None) -> "Model":
        """Train for exactly `num_epochs` epochs, and export the model to `out` if that is given."""
        if pretrained := self._settings.pretrained_model:
            model = progsmith.Model.load(pretrained)
            if out:
                model.save(out)
            return model
        link, folder = self.model_folder, self.encode()
        self._check_sampler()
        if not folder.exists() and any(self._root.glob("model/*/checkpoints/checkpoint")):
            logger.warning("TensorFlow checkpoints in %s are not loaded; training anew", self._root)
        assert self._config.model
        _write_message(folder / "META.pbtxt", "ModelMeta", config=self._config.model.proto)
        _link(link, folder)
        model = progsmith.train(
            self._preprocessed_folder.resolve(),
            out,
            settings=self._settings,
            progress=self._progress,
            on_epoch=lambda report: _write_telemetry(folder, report),
        )
        if out:
            _copy_records(folder, out, model.training["best_epoch"])
        return model

    def sample_cache(self) -> Callable[[Sample], None]:
        """Return an observer that saves each sample as a message in the sampler's folder."""
        folder = self.sampler_folder

        def save(sample: Sample) -> None:
            _write_message(
                folder / f"{sample.sha256}.pbtxt",
                "Sample",
                text=sample.text,
                sample_time_ms=_milliseconds(sample.seconds),
                wall_time_ms=_milliseconds(sample.seconds_since_previous),
                sample_start_epoch_ms_utc=_milliseconds(sample.started_at),
                num_tokens=sample.tokens,
            )

        return save

    def sources(self) -> list[str]:
        """Return the sources. A `content_id` stands for the corpus that an earlier run built."""
        corpus = self._config.corpus
        if corpus and corpus.has("content_id"):
            if self._preprocessed_folder.exists():
                return [str(self._preprocessed_folder.resolve())]
            corpus.lacks_data(
                "content_id",
                f"was not built in {self._root} with these preprocessors. If CLgen built it, "
                "give its files as local_directory",
            )
        return list(self._settings.corpus.sources)

    def _check_sampler(self) -> None:
        from progsmith.pipeline import check_sampling

        try:
            check_sampling(self._preprocessed_folder.resolve(), self._settings)
        except (SettingsError, SamplingError) as error:
            assert self._config.sampler
            self._config.sampler.fail("", f"does not suit the corpus: {error}")

    @cached_property
    def _content_id(self) -> str:
        if not (corpus := self._config.corpus):
            raise SettingsError("the config describes no corpus")
        if corpus.has("content_id"):
            return corpus.text("content_id")
        [source] = self._settings.corpus.sources
        with HashCache(self._root / "cache" / "hashes.sqlite", "sha1") as hashes:
            if corpus.has("pre_encoded_corpus_url"):
                from progsmith.corpus.databases import locate_database
                from progsmith.corpus.trees import Exclusions

                return _id(locate_database(source, Exclusions(())).fingerprint(hashes))
            digest = hashes.archive_digest if corpus.has("local_tar_archive") else hashes.digest
            return digest(Path(source))

    @cached_property
    def _preprocessed_folder(self) -> Path:
        passes = [step.model_dump(mode="json") for step in self._settings.corpus.passes]
        return self._root / "corpus" / "preprocessed" / _id(self._content_id, passes)


def _id(*parts: Any) -> str:
    """Digest the parts into forty hex digits, the length of CLgen's ids."""
    return hashlib.sha1(digest_of(*parts).encode()).hexdigest()


def _link(name: Path, target: Path) -> None:
    if name.resolve() != target.resolve():
        name.parent.mkdir(parents=True, exist_ok=True)
        name.unlink(missing_ok=True)
        name.symlink_to(os.path.relpath(target.resolve(), name.parent.resolve()))


def _write_message(path: Path, kind: str, **fields: Any) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(text_format.MessageToString(new_message(kind, **fields)), "utf-8")


def _telemetry_name(epoch: int) -> str:
    return f"logs/epoch_{epoch:03}_telemetry.pbtxt"


def _write_telemetry(folder: Path, report: "EpochReport") -> None:
    try:
        _write_message(
            folder / _telemetry_name(report.epoch),
            "ModelEpochTelemetry",
            timestamp_unix_epoch_ms=_milliseconds(time.time()),
            epoch_num=report.epoch,
            epoch_wall_time_ms=_milliseconds(report.seconds),
            loss=report.training_loss,
        )
    except OSError as error:  # Telemetry never ends a run.
        logger.warning("cannot write the telemetry of epoch %d: %s", report.epoch, error.strerror)


def _copy_records(folder: Path, out: Path, epochs: int) -> None:
    (out / "logs").mkdir(exist_ok=True)
    wanted = ["META.pbtxt", *map(_telemetry_name, range(1, epochs + 1))]
    for stale in out.glob("logs/epoch_*_telemetry.pbtxt"):
        stale.unlink()
    for name in wanted:
        if (folder / name).is_file():
            shutil.copyfile(folder / name, out / name)


def _milliseconds(seconds: float) -> int:
    return round(1000 * seconds)

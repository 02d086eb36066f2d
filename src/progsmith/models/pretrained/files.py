"""Finds a base model's files, in a folder or on Hugging Face, and says which revision they are."""

import os
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from progsmith.errors import ModelError
from progsmith.extras import needing
from progsmith.store import HashCache, digest_of

CONFIG = "config.json"
_DESCRIPTIONS = ("*.json", "merges.txt", "tokenizer.model")
_WEIGHTS = "model*.safetensors"


@dataclass(frozen=True)
class BaseFiles:
    name: str
    """A name on the hub, or the absolute path of a folder."""
    revision: str
    """The hub's commit, or a digest of the folder's files."""

    def __str__(self) -> str:
        return self.name

    @property
    def is_folder(self) -> bool:
        return Path(self.name).is_absolute()

    def described(self) -> Path:
        """Give a folder with the configuration and the tokeniser, and perhaps no weights yet."""
        return Path(self.name) if self.is_folder else _fetch(self.name, self.revision)

    def whole(self) -> Path:
        folder = Path(self.name) if self.is_folder else _fetch(self.name, self.revision, _WEIGHTS)
        if not any(folder.glob(_WEIGHTS)):
            raise ModelError(
                f"{self} has no model.safetensors. Weights in other formats are not loaded, "
                "because they can run code"
            )
        return folder


def find_base(name: str, work_dir: Path) -> BaseFiles:
    """Pin what the user named: a folder, or `NAME[@REVISION]`."""
    folder = Path(os.path.expanduser(name))  # noqa: PTH111 - Path fails on an unknown user
    if not folder.exists() and not name.startswith((".", "/", "~")):
        repository, _, revision = name.removeprefix("https://huggingface.co/").partition("@")
        return BaseFiles(repository, _fetch(repository, revision or None).name)
    if not (folder / CONFIG).is_file():
        state = f"has no {CONFIG}" if folder.is_dir() else "is not a folder"
        hint = ". To use a GGUF file, serve it and give --server" * name.lower().endswith(".gguf")
        raise ModelError(f"the base model {folder} {state}{hint}")
    files = sorted(file for each in (*_DESCRIPTIONS, _WEIGHTS) for file in folder.glob(each))
    with HashCache(work_dir / "cache" / "hashes.sqlite") as hashes:
        digest = digest_of({file.name: hashes.digest(file) for file in files})
    return BaseFiles(str(folder.resolve()), digest)


@cache
def _fetch(name: str, revision: str | None, *more: str) -> Path:
    """Give the snapshot's folder in the hub's cache. It is named after its commit."""
    with needing("pretrained", "a base model"):
        import huggingface_hub
        from huggingface_hub import errors, utils

    try:
        # Weights can take minutes, so only they get a progress bar.
        with nullcontext() if more and sys.stderr.isatty() else utils.disable_progress_bars():
            folder = huggingface_hub.snapshot_download(
                name,
                revision=revision,
                allow_patterns=[*_DESCRIPTIONS, *more],
                ignore_patterns=["*/*"],
            )
        return Path(folder)
    except errors.GatedRepoError:
        raise ModelError(
            f"{name} is gated: accept its terms at https://huggingface.co/{name}, "
            "and run `hf auth login`"
        ) from None
    except errors.RevisionNotFoundError:
        raise ModelError(f"{name} has no revision {revision}") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise ModelError(
            f"{name} is neither a folder nor a model on Hugging Face. "
            "If it is private, run `hf auth login`"
        ) from None
    except Exception as error:  # noqa: BLE001 - its HTTP client's errors come through as they are
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ModelError(
            f"cannot fetch {name} from Hugging Face ({cause.removesuffix(': None.')}); "
            "check its name and your connection, or give a folder"
        ) from None

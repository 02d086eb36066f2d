"""A folder of prepared training data holds a token store, its novelty index, and a receipt."""

from contextlib import suppress
from pathlib import Path

from progsmith.errors import FormatError
from progsmith.formats.versions import JsonFormat, parse
from progsmith.store import atomic_write

VERSION = 2  # raise it when the tokens or the n-grams change
_FORMAT = JsonFormat("progsmith training material", VERSION)
TOKENS, _NOVELTY, _RECEIPT = CONTENTS = "tokens.h5", "novelty.safetensors", "material.json"


def finish(folder: Path, novelty: bytes, tokens_digest: str, corpus_digest: str) -> None:
    """Add the index beside the store, and then the receipt, which says that both are whole."""
    with atomic_write(folder / _NOVELTY) as temporary:
        temporary.write_bytes(novelty)
    _FORMAT.write(folder / _RECEIPT, {"tokens": tokens_digest, "corpus": corpus_digest})


def read_novelty(folder: Path) -> bytes:
    """Return the index of a folder that is finished."""
    _FORMAT.read(folder / _RECEIPT)
    try:
        return (folder / _NOVELTY).read_bytes()
    except OSError as error:
        raise FormatError(f"cannot read {folder / _NOVELTY}: {error.strerror}") from None


def corpus_of(folder: Path) -> str | None:
    """Return the digest of the corpus that the tokens were made from, if the folder says."""
    with suppress(FormatError):
        return parse(str, _FORMAT.read(folder / _RECEIPT).get("corpus"), folder)
    return None

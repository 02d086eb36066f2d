"""Reads a config in any of its encodings, and finds out which message it holds."""

import gzip
import json
import re
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError

from progsmith.clgen.messages import Message
from progsmith.clgen.paths import TEXT_SUFFIXES
from progsmith.clgen.positions import (
    FieldPath,
    TextPosition,
    bare_name,
    field_positions,
    snake_case,
)
from progsmith.clgen.schema import new_message
from progsmith.errors import SettingsError
from progsmith.store import decode_text

MAX_BYTES = 4 << 20
_RECOGNISERS: dict[str, Callable[[Any], object]] = {
    "Instance": lambda message: message.sampler.start_text or message.model.training.num_epochs,
    "Instances": lambda message: any(each.sampler.start_text for each in message.instance),
    "Model": lambda message: message.training.num_epochs,
    "ModelMeta": lambda message: message.config.training.num_epochs,
    "Sampler": lambda message: message.batch_size,
    "Corpus": lambda message: message.WhichOneof("source"),
}
_VERSION_0_FIELDS = {"train_opts", "kernels"}
_DEEPSMITH_FIELD = "testcase_skeleton"

Positions = Mapping[FieldPath, TextPosition]


def read_config(path: Path) -> Message:
    """Read an Instance, or a Model, Corpus or Sampler that was kept on its own."""
    data, name = _read_bytes(path), path.name.lower().removesuffix(".gz")
    if name.endswith(".json"):
        root = _from_json(decode_text(data), path)
    elif name.endswith(TEXT_SUFFIXES):
        root = _from_text(decode_text(data), path)
    else:
        root = _from_binary(data, path)
    if root.kind == "ModelMeta":
        root = root.child("config")
    if root.kind == "Instances":
        first, *others = root.children("instance") or root.fail("instance", "is required")
        if others:
            root.fail("instance[1]", "is a second instance; give each a file of its own")
        root.warn("instance", "is read, and what stands beside it is left out")
        return first
    if root.kind != "Instance":
        root.warn("", f"is a bare {root.kind} message, not an Instance")
    return root


def _read_bytes(path: Path) -> bytes:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data = bytes(file.read(MAX_BYTES + 1))
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise SettingsError(f"cannot read the config {path}: {cause}") from None
    if len(data) > MAX_BYTES:
        raise SettingsError(f"{path}: a config may hold at most {MAX_BYTES >> 20} MiB")
    if not data.strip():
        raise SettingsError(f"the config {path} is empty")
    return data


def _kind_of(positions: Positions, path: Path) -> str:
    """Return the kind of message that has most of the outermost fields."""
    names = {field[0] for field in positions if len(field) == 1}
    if names & _VERSION_0_FIELDS:
        raise SettingsError(
            f"{path} is a model.json or sampler.json of CLgen 0.x, an unrelated format; write an "
            "Instance config. Its content-file database can serve as a source"
        )
    fields = {kind: set(new_message(kind).DESCRIPTOR.fields_by_name) for kind in _RECOGNISERS}
    return max(fields, key=lambda kind: len(names & fields[kind]))


def _from_text(text: str, path: Path) -> Message:
    positions = field_positions(text)
    message = new_message(_kind_of(positions, path))
    try:
        text_format.Parse(_without_skeletons(text, positions), message)
    except text_format.ParseError as error:
        raise SettingsError(f"{path}:{_explain(error, text, positions)}") from None
    return Message(message, path, positions)


def _without_skeletons(text: str, positions: Positions) -> str:
    """Blank DeepSmith's test case skeletons, so that all else keeps its line and column."""
    outermost = [(at.offset, bare_name(path)) for path, at in positions.items() if len(path) == 1]
    if _DEEPSMITH_FIELD not in (name for _, name in outermost):
        return text
    parts = (
        re.sub(r".", " ", text[start:stop]) if name == _DEEPSMITH_FIELD else text[start:stop]
        for (start, name), (stop, _) in pairwise([(0, ""), *outermost, (len(text), "")])
    )
    return "".join(parts)


def _explain(error: text_format.ParseError, text: str, positions: Positions) -> str:
    """Describe a parse error by its line, its field and its cause."""
    line, cause = error.GetLine() or 1, re.sub(r"^\d+:\d+ : (?:'.*': )?", "", str(error))
    if cause == 'Expected "}".' or cause.endswith("got }."):
        return f"{line}: the braces do not match: {cause}"
    offset = sum(len(row) + 1 for row in text.split("\n")[: line - 1]) + (error.GetColumn() or 1)
    # An error in a string's bytes is reported at the token after it.
    before = [field for field, at in positions.items() if at.offset < offset - ("string:" in cause)]
    if not (field := _faulty_field(cause, before) or next(reversed(before), None)):
        return f"{line}: {cause}"
    return f"{positions[field].line if 'string:' in cause else line}: {'.'.join(field)}: {cause}"


def _from_json(text: str, path: Path) -> Message:
    positions = field_positions(text)
    message = new_message(_kind_of(positions, path))
    try:
        content = json.loads(text)
        if not isinstance(content, dict):
            raise SettingsError(f"{path}:1: the config must be a JSON object")
        kept = {k: v for k, v in content.items() if snake_case(k) != _DEEPSMITH_FIELD}
        json_format.ParseDict(kept, message)
    except json.JSONDecodeError as error:
        raise SettingsError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise SettingsError(f"{path} is nested too deeply") from None
    except (json_format.ParseError, TypeError, ValueError) as error:
        said = str(error).partition("\n")[0].rstrip(".")
        cause = re.sub(r"Failed to parse \w+ field: ", "", said)
        field = _faulty_field(said, [*positions])
        where = f":{positions[field].line}: {'.'.join(field)}" if field else ""
        raise SettingsError(f"{path}{where}: {cause}") from None
    return Message(message, path, positions)


def _faulty_field(cause: str, fields: list[FieldPath]) -> FieldPath | None:
    """Find the last of `fields` that has the innermost name in protobuf's error message."""
    named = re.findall(r'(?:field named "|Failed to parse |Field "|multiple ")(\w+)', cause)
    for name in map(snake_case, reversed(named)):
        if found := [field for field in fields if bare_name(field) == name]:
            return found[-1]
    return None


def _from_binary(data: bytes, path: Path) -> Message:
    """Parse binary protobuf, which does not name its kind, as each kind until one fits."""
    for kind, is_that_kind in _RECOGNISERS.items():
        message = new_message(kind)
        with suppress(DecodeError):
            message.ParseFromString(data)
            if is_that_kind(message):
                return Message(message, path, {})
    raise SettingsError(
        f"{path} is no CLgen config in binary protobuf. Name a text one .pbtxt or .json, and "
        "progsmith's own settings .toml"
    )

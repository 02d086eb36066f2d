"""Reads a config in any of its encodings, and finds out which message it holds."""

import gzip
import json
import re
import zlib
from collections.abc import Mapping
from pathlib import Path

from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError

from progsmith.clgen.nodes import Node
from progsmith.clgen.outline import FieldPath, Place, outline, snake_case
from progsmith.clgen.schema import new_message
from progsmith.errors import SettingsError
from progsmith.store import decode_text

MAX_BYTES = 4 << 20
_TEXT_SUFFIXES = (".pbtxt", ".txt", ".textproto", ".txtpb", ".prototxt")
_KINDS = ("Instance", "Instances", "Model", "ModelMeta", "Corpus", "Sampler")
_OF_VERSION_0 = {"train_opts", "kernels"}

Places = Mapping[FieldPath, Place]


def read_config(path: Path) -> Node:
    """An Instance, or a Model, Corpus or Sampler that was kept on its own."""
    data, name = _read_bytes(path), path.name.lower().removesuffix(".gz")
    if name.endswith(".json"):
        node = _from_json(decode_text(data), path)
    elif name.endswith(_TEXT_SUFFIXES):
        node = _from_text(decode_text(data), path)
    else:
        node = _from_binary(data, path)
    if node.kind == "ModelMeta":
        node = node.child("config")
    if node.kind == "Instances":
        first, *others = node.children("instance") or node.fail("instance", "is required")
        if others:
            node.fail("instance[1]", "is a second instance; give each a file of its own")
        node.warn("instance", "is read, and what stands beside it is left out")
        return first
    if node.kind != "Instance":
        node.warn("", f"is a bare {node.kind} message, not an Instance")
    return node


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


def _kind_of(places: Places, path: Path) -> str:
    """The message that has most of the outermost fields."""
    names = {field[0] for field in places if len(field) == 1}
    if names & _OF_VERSION_0:
        raise SettingsError(
            f"{path} is a model.json or sampler.json of CLgen 0.x, an unrelated format; write an "
            "Instance config. Its content-file database can serve as a source"
        )
    return max(_KINDS, key=lambda k: len(names & set(new_message(k).DESCRIPTOR.fields_by_name)))


def _from_text(text: str, path: Path) -> Node:
    places = outline(text)
    message = new_message(_kind_of(places, path))
    for field, place in places.items():
        if len(field) == 1 and field[0].startswith("testcase_skeleton") and place.stop:
            blank = re.sub(r".", " ", text[place.start : place.stop])
            text = text[: place.start] + blank + text[place.stop :]
    try:
        text_format.Parse(text, message)
    except text_format.ParseError as error:
        line = error.GetLine() or 1
        before = [field for field, place in places.items() if place.line <= line]
        cause = re.sub(r"^\d+:\d+ : (?:'.*': )?", "", str(error))
        field_name = _culprit(cause, before) or (before[-1] if before else ("the config",))
        raise SettingsError(f"{path}:{line}: {'.'.join(field_name)}: {cause}") from None
    return Node(message, path, places)


def _from_json(text: str, path: Path) -> Node:
    places = outline(text)
    message = new_message(_kind_of(places, path))
    try:
        content = json.loads(text)
        if not isinstance(content, dict):
            raise SettingsError(f"{path}:1: the config must be a JSON object")
        kept = {k: v for k, v in content.items() if snake_case(k) != "testcase_skeleton"}
        json_format.ParseDict(kept, message)
    except json.JSONDecodeError as error:
        raise SettingsError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise SettingsError(f"{path} is nested too deeply") from None
    except (json_format.ParseError, TypeError, ValueError) as error:
        cause = re.sub(r"Failed to parse \w+ field: ", "", str(error)).partition("\n")[0]
        field = _culprit(str(error).partition("\n")[0], list(places))
        where = f":{places[field].line}: {'.'.join(field)}" if field else ""
        raise SettingsError(f"{path}{where}: {cause}") from None
    return Node(message, path, places)


def _culprit(cause: str, fields: list[FieldPath]) -> FieldPath | None:
    """The last of these fields that has the name of the innermost one in protobuf's message."""
    named = re.findall(r'(?:field named "|Failed to parse |Field "|multiple ")(\w+)', cause)
    for name in map(snake_case, reversed(named)):
        if found := [field for field in fields if field[-1].partition("[")[0] == name]:
            return found[-1]
    return None


def _from_binary(data: bytes, path: Path) -> Node:
    """Nothing marks the message's kind, so it is the first that leaves no byte unexplained."""
    for kind in _KINDS:
        message = new_message(kind)
        try:
            message.ParseFromString(data)
        except DecodeError:
            continue
        size = message.ByteSize()
        message.DiscardUnknownFields()
        if message.ByteSize() == size and (kind != "Instance" or message.WhichOneof("origin")):
            return Node(message, path, {})
    raise SettingsError(
        f"{path} is no CLgen config in binary protobuf. Name a text one .pbtxt or .json, and "
        "progsmith's own settings .toml"
    )

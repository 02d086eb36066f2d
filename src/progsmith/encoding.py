"""Text as people save it."""

import codecs
import json


def decode(data: bytes) -> str:
    """Decode UTF-8, 16 or 32, with or without a byte order mark, else Latin-1."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        return data.removeprefix(codecs.BOM_UTF8).decode("latin-1")


def decode_text(data: bytes) -> str:
    """As `decode`, with every line ending in LF."""
    return decode(data).replace("\r\n", "\n").replace("\r", "\n")

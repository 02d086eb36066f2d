"""Text as people save it."""

import codecs
import json


def decode_text(data: bytes) -> str:
    """Decode UTF-8, 16 or 32, with or without a byte order mark, else Latin-1. Lines end in LF."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = data.removeprefix(codecs.BOM_UTF8).decode("latin-1")
    return text.replace("\r\n", "\n").replace("\r", "\n")

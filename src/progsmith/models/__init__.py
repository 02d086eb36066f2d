"""Networks, the presets that shape them, and decoders that run them one token at a time.

The names that need torch are imported on first use, so that reading a spec stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from progsmith.models.spec import ModelSpec, derive_context, derive_spec

if TYPE_CHECKING:
    from progsmith.models.build import build_network
    from progsmith.models.decoding import Decoder, make_decoder
    from progsmith.models.network import Network

__all__ = [
    "Decoder",
    "ModelSpec",
    "Network",
    "build_network",
    "derive_context",
    "derive_spec",
    "make_decoder",
]

_LATE_NAMES = {
    "Decoder": "decoding",
    "Network": "network",
    "build_network": "build",
    "make_decoder": "decoding",
}


def __getattr__(name: str) -> Any:
    if name not in _LATE_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LATE_NAMES[name]}"), name)

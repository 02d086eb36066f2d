"""CLgen's preprocessors, as passes of a whole-file corpus."""

from progsmith.clgen.passes.catalogue import language_of, resolve

__all__ = ["language_of", "resolve"]

"""Confines clang to a virtual file system, so that untrusted code can include nothing else."""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def only_files(files: Mapping[str, str], folders: Sequence[str] = ()) -> Iterator[tuple[str, ...]]:
    """Yield the arguments that show clang only these texts, by absolute path, and real folders."""
    with tempfile.TemporaryDirectory(prefix="progsmith-") as name:
        roots = [{"type": "directory-remap", "name": f, "external-contents": f} for f in folders]
        for number, (path, text) in enumerate(files.items()):
            copy = Path(name, str(number))
            copy.write_bytes(text.encode(errors="replace"))
            roots.append({"type": "file", "name": path, "external-contents": str(copy)})
        overlay = {
            "version": 0,
            # Nothing falls through to the real file system. Every clang since 8 knows this
            # spelling of `redirecting-with: redirect-only`.
            "fallthrough": False,
            "use-external-names": False,
            # Code written on Windows spells its includes in any case.
            "case-sensitive": len({path.lower() for path in files}) < len(files),
            "roots": roots,
        }
        description = Path(name, "overlay.yaml")
        description.write_bytes(json.dumps(overlay, ensure_ascii=False).encode(errors="replace"))
        yield "-ivfsoverlay", str(description)

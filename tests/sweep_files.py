"""Sweep files for tests."""

import tomli_w

BASE = {
    "device": "cpu",
    "workers": 1,
    "tokens": {"kind": "char"},
    "model": {"architecture": "lstm", "layers": 1, "width": 16, "context": 32},
    "training": {"epochs": 1, "batch_rows": 64, "retries": 0},
    "metrics": {"previews": 0},
}


def write_sweep(folder, source, space, settings=None, **options):
    """A grid of tiny models unless told otherwise. `settings` are merged in by section."""
    table = dict(BASE)
    for name, value in (settings or {}).items():
        table[name] = table.get(name, {}) | value if isinstance(value, dict) else value
    table["sweep"] = {"sources": [str(source)], "method": "grid", "space": space} | options
    path = folder / "sweep.toml"
    path.write_text(tomli_w.dumps(table))
    return path

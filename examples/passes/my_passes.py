"""Passes for `settings.toml`. Each maps text to text, or raises ValueError to reject it."""


def replace(text, old, new):
    return text.replace(old, new)


def at_least(text, lines):
    if text.count("\n") < lines:
        raise ValueError(f"fewer than {lines} lines")
    return text

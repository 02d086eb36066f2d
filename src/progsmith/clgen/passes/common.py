"""The passes that suit any language."""

import tempfile
from importlib.metadata import version

from progsmith.clgen.passes.versions import versioned
from progsmith.syntax.lexer import scan


def require_three_lines(text: str) -> str:
    if text.strip().count("\n") < 2:
        raise ValueError("it has fewer than 3 lines")
    return text


def strip_duplicate_empty_lines(text: str) -> str:
    lines = text.split("\n")
    pairs = zip(["", *lines], lines, strict=False)
    return "\n".join(line for before, line in pairs if line.strip() or before.strip())


def strip_trailing_whitespace(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.split("\n")).rstrip()


@versioned()
def strip_comments(text: str) -> str:
    return "".join(" " if token.lastgroup == "comment" else token[0] for token in scan(text))


@versioned(lambda: version("detect-secrets"))
def reject_secrets(text: str) -> str:
    """Reject what any default detector finds, which is more than `corpus.drop_secrets` does."""
    from detect_secrets.core.scan import scan_file
    from detect_secrets.settings import default_settings

    with default_settings() as settings, tempfile.NamedTemporaryFile(prefix="progsmith-") as file:
        # This filter would try each secret out on its provider's servers.
        settings.disable_filters(
            "detect_secrets.filters.common.is_ignored_due_to_verification_policies"
        )
        file.write(text.encode("ascii", "replace"))  # It is read in the locale's encoding.
        file.flush()
        if secret := next(scan_file(file.name), None):
            raise ValueError(f"it holds a secret: {secret.type} on line {secret.line_number}")
    return text

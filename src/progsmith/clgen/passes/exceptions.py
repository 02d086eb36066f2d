"""CLgen's exceptions. A custom pass imports this module as `deeplearning.clgen.errors`."""

from progsmith.errors import ProgsmithError


class CLgenError(ProgsmithError):
    """A pass raises this to end the build."""


class UserError(CLgenError):
    pass


class EmptyCorpusException(UserError):
    pass


class InternalError(CLgenError):
    pass


class VocabError(CLgenError):
    pass


class InvalidStartText(VocabError):
    pass


class InvalidSymtokTokens(VocabError):
    pass


class BadCodeException(ValueError):
    """A pass raises this to reject the file."""


class ClangException(BadCodeException):
    pass


class ClangTimeout(BadCodeException):
    pass


class RewriterException(BadCodeException):
    pass


class NoCodeException(BadCodeException):
    pass

"""Errors whose message is meant for the user. The command line prints them without a traceback."""


class ProgsmithError(Exception):
    """The base of every error that progsmith raises on purpose."""


class SettingsError(ProgsmithError):
    """A setting is unknown, out of range or at odds with another."""


class SourceError(ProgsmithError):
    """A source is missing, broken or unsafe, or holds nothing to learn from."""


class FormatError(ProgsmithError):
    """Something stored (a corpus, token file, model or run) is damaged or of a newer version."""


class ToolchainError(ProgsmithError):
    """A compiler or an optional package is missing or does not work."""


class BrokenDevice(ToolchainError):
    """An OpenCL device is installed, and fails a kernel that is known to be good."""


class ModelError(ProgsmithError):
    """A base model is missing, gated, damaged or too large, or cannot be run here."""


class ServerError(ModelError):
    """A model's server is down, too slow, refuses us, or answers what cannot be used."""


class BusyError(ProgsmithError):
    """Another process is writing to the same place."""


class TrainingError(ProgsmithError):
    """Training cannot go on."""


class DivergedError(TrainingError):
    """The loss kept diverging after every retry."""


class SamplingError(ProgsmithError):
    """Sampling cannot give the programs that were asked for."""

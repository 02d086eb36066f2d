"""CLgen's configs, flags, passes and databases, translated into the core's settings."""

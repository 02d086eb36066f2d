"""ISO C."""

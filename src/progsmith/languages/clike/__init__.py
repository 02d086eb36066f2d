"""Text handling shared by the languages with C's syntax."""

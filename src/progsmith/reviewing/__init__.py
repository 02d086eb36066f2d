"""Judges drafts of OpenCL and C on their trees. It runs in workers, and so imports no network."""

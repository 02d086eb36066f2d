"""Each stored format has one module here, which alone reads, writes and versions it."""

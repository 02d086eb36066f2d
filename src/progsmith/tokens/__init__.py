"""Vocabularies, and the HDF5 store of training rows."""

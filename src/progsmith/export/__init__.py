"""Writes programs out in a form that runs without progsmith."""

"""Analyses programs without running them: finds near copies, and measures features.

Compiler workers import `features`, so nothing here may load Numba for them.
"""

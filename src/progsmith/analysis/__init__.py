"""What can be told about programs without running them: near copies, and features.

Compiler workers import `features`, so nothing here may load Numba for them.
"""

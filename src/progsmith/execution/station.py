from progsmith.execution.selection import open_inventory

__all__ = ["open_inventory"]

"""The rules of repair that hold for OpenCL alone."""

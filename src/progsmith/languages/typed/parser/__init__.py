"""An incremental parser and type checker for C and OpenCL, which takes one token at a time.

Like a compiler, it rejects what no valid program goes on with, and warns of what is legal but
suspect. The rejections are the masks. Begin with `state`, and then `grammar.advance`.
"""

"""The syntax of C and its dialects: the lexer, and one typed tree for C and OpenCL C.

`builder.parse` makes a tree of the classes in `nodes`, whose types and symbols are in `types`.
`traversal` walks and rewrites it, and `printer.to_source` prints it. Only the builder needs
libclang.
"""

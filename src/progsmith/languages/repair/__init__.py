"""Repairs files that do not compile, led by the compiler's diagnostics. See docs/methods.md.

`steps.repair_unit` takes a file through these steps:

1. `source_edits` unwraps raw strings and templates, and redirects or drops missing includes.
2. `search` builds a `preamble` that defines the missing names. `candidates` gathers the choices
   for each from `conditions` (switch a definition on), `importing` (take it from a sibling, which
   is another file of the source) and `inference` (make it up). `compilation` tries them out.
3. `fixits` answer the remaining diagnostics with small `edits` to the preprocessed `code`.
4. Other versions of the language are tried.
5. `pruning` drops what still does not compile.

What differs between languages is in `rules` and `opencl`.
"""

"""What a dialect has beyond the part of C that all of them share."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Features:
    """The parser reads these as `state.has`. It rejects, or warns of, what a dialect lacks."""

    kernels: bool = False  # the entry point has a keyword, and no result; otherwise `<entry>`
    address_spaces: bool = False
    folded_constants: bool = False  # a const variable may be a constant expression
    globals: bool = False  # variables at file scope or static, which any function may change
    prototypes: bool = False  # a function or a tag may be declared before it is defined
    recursion: bool = False
    function_pointers: bool = False
    general_pointers: bool = False  # they may be null or opaque, and are tested and followed
    variadics: bool = False
    bit_fields: bool = False
    designators: bool = False
    flexible_arrays: bool = False  # a length may be a variable or left out, as in a parameter
    multiword_types: bool = False  # such as `unsigned long`, which is otherwise `ulong`
    enums: bool = False  # they have a known integer type, and enumerators have their own group
    float_conditions: bool = False  # before `?`
    user_types: bool = False  # programs are built on their structs, so their uses are tracked
    outer_counters: bool = False  # a `for` commonly counts with a variable declared before it
    libc: bool = False  # its tags, and its strings

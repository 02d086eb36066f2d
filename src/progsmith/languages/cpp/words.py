"""The words that C++17 and the commonly used part of its library give a meaning to."""

from collections.abc import Sequence

from progsmith.languages.c import words as c
from progsmith.languages.clike.names import TypeWords

_BUILT_IN_TYPES = frozenset({"auto", "bool", "char16_t", "char32_t", "wchar_t"})
KEYWORDS = (
    c.KEYWORDS
    | _BUILT_IN_TYPES
    | set(
        """alignas alignof and and_eq bitand bitor catch class compl const_cast constexpr decltype
        delete dynamic_cast explicit false final friend mutable namespace new noexcept not not_eq
        nullptr operator or or_eq override private protected public reinterpret_cast static_assert
        static_cast template this thread_local throw true try typeid typename using virtual xor
        xor_eq""".split()
    )
)

_TRAITS = """is_void is_integral is_floating_point is_array is_enum is_class is_function is_pointer
    is_reference is_lvalue_reference is_rvalue_reference is_arithmetic is_fundamental is_scalar
    is_const is_trivial is_trivially_copyable is_standard_layout is_pod is_empty is_signed
    is_unsigned is_constructible is_default_constructible is_copy_constructible
    is_move_constructible is_assignable is_trivially_destructible is_same is_base_of is_convertible
    is_invocable alignment_of conjunction disjunction negation"""
_TRANSFORMS = """remove_cv remove_const remove_reference remove_pointer remove_extent add_const
    add_pointer add_lvalue_reference make_signed make_unsigned decay enable_if conditional
    common_type underlying_type invoke_result result_of aligned_storage"""
_TYPES = {
    "any": "any bad_any_cast",
    "array": "array",
    "atomic": "atomic atomic_bool atomic_int atomic_flag memory_order",
    "bitset": "bitset",
    "complex": "complex",
    "condition_variable": "condition_variable cv_status",
    "cstddef": "nullptr_t byte",
    "deque": "deque",
    "exception": "exception exception_ptr",
    "forward_list": "forward_list",
    "fstream": "ifstream ofstream fstream filebuf",
    "functional": """function hash less greater less_equal greater_equal equal_to not_equal_to plus
        minus multiplies divides negate reference_wrapper""",
    "initializer_list": "initializer_list",
    "ios": "ios ios_base basic_ios streamsize streamoff streampos",
    "istream": "istream iostream wistream basic_istream",
    "iterator": """iterator iterator_traits reverse_iterator move_iterator istream_iterator
        ostream_iterator istreambuf_iterator ostreambuf_iterator back_insert_iterator
        input_iterator_tag output_iterator_tag forward_iterator_tag bidirectional_iterator_tag
        random_access_iterator_tag""",
    "limits": "numeric_limits",
    "list": "list",
    "locale": "locale numpunct ctype",
    "map": "map multimap",
    "memory": """unique_ptr shared_ptr weak_ptr allocator allocator_traits default_delete
        enable_shared_from_this""",
    "mutex": "mutex recursive_mutex lock_guard unique_lock scoped_lock once_flag",
    "new": "bad_alloc nothrow_t align_val_t",
    "optional": "optional nullopt_t",
    "ostream": "ostream wostream basic_ostream",
    "queue": "queue priority_queue",
    "random": """mt19937 mt19937_64 minstd_rand minstd_rand0 default_random_engine random_device
        seed_seq uniform_int_distribution uniform_real_distribution normal_distribution
        bernoulli_distribution exponential_distribution poisson_distribution
        discrete_distribution""",
    "ratio": "ratio milli micro nano",
    "set": "set multiset",
    "sstream": """stringstream istringstream ostringstream wstringstream wostringstream stringbuf
        basic_stringstream basic_istringstream basic_ostringstream""",
    "stack": "stack",
    "stdexcept": """logic_error domain_error invalid_argument length_error out_of_range
        runtime_error range_error overflow_error underflow_error""",
    "streambuf": "streambuf basic_streambuf",
    "string": "string wstring u16string u32string basic_string char_traits",
    "string_view": "string_view wstring_view basic_string_view",
    "system_error": "error_code error_category system_error errc",
    "thread": "thread",
    "tuple": "tuple tuple_size tuple_element tuple_element_t",
    "type_traits": "integral_constant bool_constant true_type false_type void_t "
    + " ".join(f"{name} {name}_t" for name in _TRANSFORMS.split()),
    "typeinfo": "type_info bad_cast",
    "unordered_map": "unordered_map unordered_multimap",
    "unordered_set": "unordered_set unordered_multiset",
    "utility": "pair index_sequence integer_sequence make_index_sequence",
    "valarray": "valarray",
    "variant": "variant monostate",
    "vector": "vector",
}
_OTHERS = {
    "algorithm": """all_of any_of none_of for_each find find_if find_if_not find_end find_first_of
        adjacent_find count count_if mismatch equal search copy copy_if copy_n copy_backward
        move_backward swap_ranges iter_swap transform replace replace_if fill fill_n generate
        generate_n remove remove_if remove_copy remove_copy_if unique unique_copy reverse
        reverse_copy rotate shuffle partition stable_partition sort stable_sort partial_sort
        is_sorted nth_element lower_bound upper_bound equal_range binary_search merge inplace_merge
        includes set_union set_intersection set_difference set_symmetric_difference push_heap
        pop_heap make_heap sort_heap min max minmax min_element max_element minmax_element clamp
        lexicographical_compare next_permutation prev_permutation""",
    "any": "any_cast",
    "atomic": """atomic_thread_fence memory_order_relaxed memory_order_acquire memory_order_release
        memory_order_acq_rel memory_order_seq_cst""",
    "chrono": "chrono",
    "cmath": "abs",
    "complex": "real imag arg norm conj polar",
    "exception": "terminate current_exception rethrow_exception",
    "functional": "bind ref cref invoke mem_fn placeholders",
    "iomanip": "setw setfill setprecision setbase setiosflags resetiosflags quoted put_time",
    "ios": """boolalpha noboolalpha showbase showpoint showpos skipws noskipws uppercase left right
        internal dec hex oct fixed scientific defaultfloat""",
    "iostream": "cin cout cerr clog wcin wcout wcerr",
    "istream": "ws",
    "iterator": """begin end cbegin cend rbegin rend size data empty advance distance next prev
        back_inserter front_inserter inserter make_move_iterator make_reverse_iterator""",
    "locale": "use_facet",
    "memory": """make_unique make_shared addressof static_pointer_cast dynamic_pointer_cast
        const_pointer_cast uninitialized_copy uninitialized_fill""",
    "mutex": "call_once adopt_lock defer_lock",
    "new": "nothrow launder",
    "numeric": "accumulate inner_product partial_sum adjacent_difference iota gcd lcm reduce",
    "optional": "nullopt make_optional",
    "ostream": "endl ends flush",
    "string": "to_string to_wstring getline stoi stol stoll stoul stoull stof stod stold",
    "system_error": "generic_category system_category make_error_code",
    "thread": "this_thread",
    "tuple": "make_tuple tie get apply ignore forward_as_tuple tuple_cat",
    "type_traits": " ".join(f"{name} {name}_v" for name in _TRAITS.split()),
    "utility": "move forward swap exchange make_pair declval as_const piecewise_construct",
    "variant": "visit get_if holds_alternative",
}


def _by_name(names_by_header: dict[str, str]) -> dict[str, str]:
    return {name: header for header, names in names_by_header.items() for name in names.split()}


IN_STD = _by_name(_TYPES) | _by_name(_OTHERS)
"""The header of each name in the namespace `std`, besides those of C's library."""
FROM_C = {
    name: header
    for name, header in c.HEADER_OF.items()
    if header not in ("complex.h", "stdbool.h") and name not in KEYWORDS
}

# The language and the library look members up by these names.
PROTOCOL_NAMES = frozenset(
    """begin end cbegin cend rbegin rend size data empty swap get what push_back push_front pop_back
    front back insert lock unlock try_lock allocate deallocate rebind other value_type size_type
    difference_type pointer const_pointer reference const_reference iterator const_iterator
    iterator_category result_type min max type value first second overflow underflow sync xsputn
    do_decimal_point do_thousands_sep do_grouping""".split()
)
RESERVED = KEYWORDS | c.RESERVED | {"std"}
_TYPE_WORDS = c.TYPE_WORDS | _BUILT_IN_TYPES | _by_name(_TYPES).keys()
NORMALISED_TYPE_WORDS = TypeWords(_TYPE_WORDS)
_AFTER_OBJECT = (".", "->", "::", "template", "~")


def include_lines(lexemes: Sequence[str]) -> str:
    """Return the directives that declare the standard names among the lexemes."""
    headers = set()
    for at, name in enumerate(lexemes):
        if at > 1 and lexemes[at - 1] == "::" and lexemes[at - 2] == "std":
            headers |= {IN_STD.get(name), name in FROM_C and "c" + FROM_C[name][:-2]}
        elif name in FROM_C and lexemes[at - 1] not in (".", "->"):
            headers.add(FROM_C[name])
        elif name == "typeid" or (name == "new" and lexemes[at + 1 : at + 2] == ["("]):
            headers.add("typeinfo" if name == "typeid" else "new")
        elif name == "{" and lexemes[at - 1] == ":" and "for" in lexemes[max(at - 8, 0) : at]:
            headers.add("initializer_list")
    return c.include_directives(sorted(map(str, filter(None, headers))))


def nonstandard_names(lexemes: Sequence[object]) -> list[str]:
    """Return the names, alone or after `std::`, that are neither keywords nor in the tables."""
    found = []
    for at, name in enumerate(lexemes):
        if not isinstance(name, str) or not name.isidentifier():
            continue
        if at > 1 and lexemes[at - 1] == "::" and lexemes[at - 2] == "std":
            is_known = name in IN_STD
        else:
            is_known = name in _KNOWN or (
                lexemes[at - 1] in _AFTER_OBJECT and not _is_global(lexemes, at)
            )
        if not is_known and name not in FROM_C:
            found.append(name)
    return found


def _is_global(lexemes: Sequence[object], at: int) -> bool:
    """Tell whether a name comes after a `::` that has no scope before it."""
    scope = lexemes[at - 2]
    has_scope = not isinstance(scope, str) or scope in (">", ">>") or scope.isidentifier()
    return lexemes[at - 1] == "::" and (not has_scope or scope in KEYWORDS)


_KNOWN = KEYWORDS | PROTOCOL_NAMES | {"std"}

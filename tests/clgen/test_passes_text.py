"""The passes that need no compiler, the catalogue, and custom passes."""

import importlib
import sys
import textwrap

import pytest

from progsmith.clgen.passes import common, custom, language_of, opencl, resolve
from progsmith.errors import SettingsError

PREFIX = "deeplearning.clgen.preprocessors."
NAMES = {
    "common": "MinimumLineCount3 StripDuplicateEmptyLines StripTrailingWhitespace",
    "opencl": "ClangPreprocess ClangPreprocessWithShim Compile NormalizeIdentifiers ClangFormat "
    "StripDoubleUnderscorePrefixes SanitizeKernelPrototype",
    "cxx": "ClangPreprocess Compile NormalizeIdentifiers ClangFormat StripComments",
    "java": "ClangFormat Compile WrapMethodInClass UnwrapMethodInClass InsertShimImports "
    "JavaRewrite",
    "preprocessors": "RejectSecrets",
}
DECORATED = """
    from deeplearning.clgen import errors
    from deeplearning.clgen.preprocessors import public

    @public.clgen_preprocessor
    def Shout(text: str) -> str:
        import deeplearning.clgen.errors
        if not text:
            raise deeplearning.clgen.errors.NoCodeException("empty")
        if text == "bug":
            raise errors.InternalError("broken")
        return text.upper()

    def Plain(text):
        return text or None
"""


def test_every_name_resolves_to_a_function_of_its_own():
    names = [f"{PREFIX}{module}:{name}" for module in NAMES for name in NAMES[module].split()]
    functions = {resolve(name)["function"] for name in names}
    assert len(functions) == len(names)
    for function in functions:
        module, name = function.split(":")
        assert callable(getattr(importlib.import_module(module), name))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (f"{PREFIX}opencl:Compiel", f"no pass Compiel; did you mean {PREFIX}opencl:Compile"),
        (f"{PREFIX}opencl.Compile", f"exactly one colon; did you mean {PREFIX}opencl:Compile"),
        ("cxx:Compile", f"did you mean {PREFIX}cxx:Compile"),
        ("a:b:c", "exactly one colon"),
        ("", "exactly one colon"),
        ("no_such_module:F", "must be on PYTHONPATH"),
        ("/no/such/file.py:F", "there is no file /no/such/file.py"),
        ("textwrap:dedent", "lacks the decorator"),
        ("textwrap:dedant", "did you mean dedent"),
    ],
)
def test_a_bad_name_is_explained(name, message):
    with pytest.raises(SettingsError, match=message):
        resolve(name)


@pytest.mark.parametrize(
    ("names", "language"),
    [
        (["cxx:StripComments", "opencl:Compile"], "opencl"),
        (["cxx:StripComments", "java:Compile"], "java"),
        (["common:MinimumLineCount3", "cxx:Compile"], "c++"),
        (["common:MinimumLineCount3"], "text"),
        ([], "text"),
    ],
)
def test_a_chain_tells_its_language(names, language):
    assert language_of([PREFIX + name for name in names]) == language


def test_three_lines_count_inner_blank_ones_only():
    assert common.require_three_lines("\na\n\nb ") == "\na\n\nb "
    with pytest.raises(ValueError, match="fewer than 3"):
        common.require_three_lines("\n\na\nb\n\n")


def test_the_first_blank_line_of_a_run_stays_as_it_was():
    assert common.strip_duplicate_empty_lines("\n\nx\n\n\ny\n\n") == "x\n\ny\n"
    assert common.strip_duplicate_empty_lines(" \nx\n\t\n \ny") == "x\n\t\ny"


def test_trailing_whitespace_goes_with_the_final_newline():
    assert common.strip_trailing_whitespace(" a \t\n\n b \n \n") == " a\n\n b"


@pytest.mark.parametrize(
    ("text", "stripped"),
    [
        ("a/*x*/b", "a b"),
        ("a// it's\nb/*\n*/", "a \nb "),
        ('"/*\\"*/" \'"\' // "', '"/*\\"*/" \'"\'  '),
        ("1'000 /* ' */", "1'000  "),
        ('R"x(" // )x"', 'R"x(" // )x"'),
        ('"""\n// "\n"""', '"""\n// "\n"""'),
        ("#define A 1 // one", "#define A 1  "),
    ],
)
def test_a_comment_becomes_one_space(text, stripped):
    assert common.strip_comments(text) == stripped


def test_secrets_are_rejected():
    assert common.reject_secrets("int key = 1;\n") == "int key = 1;\n"
    with pytest.raises(ValueError, match="secret"):
        common.reject_secrets('char* id = "AKIA' + 'IOSFODNN7EXAMPLE";\n')


def test_qualifiers_lose_their_underscores():
    words = "const constant global kernel local private read_only read_write restrict write_only"
    assert opencl.strip_underscores("__" + words.replace(" ", " __")) == words


def test_b16_only_whole_tokens_lose_their_underscores():
    text = '__restrict__ my__local __global_size "__kernel" // __local'
    assert opencl.strip_underscores(text) == text


def test_the_text_up_to_the_first_brace_becomes_one_line():
    text = "\nvoid f(int a,\n   int b)\n{\n  g();"
    assert opencl.join_prototype(text) == "void f(int a, int b) {\n  g();"
    assert opencl.join_prototype("\nint  a;\n") == "\nint  a;\n"


@pytest.mark.parametrize(
    ("text", "joined"),
    [
        ("void f(int a, // {\n  int b)\n{\n}", "void f(int a, // {\nint b) {\n}"),
        ("int a;\n#define B \\\n {\n\nvoid\nf() {", "int a;\n#define B \\\n {\nvoid f() {"),
        ('char* s =\n "{  ";\nvoid f()\n{', 'char* s = "{  "; void f() {'),
    ],
)
def test_b16_comments_and_directives_swallow_no_code(text, joined):
    assert opencl.join_prototype(text) == joined


@pytest.fixture
def module_file(tmp_path, monkeypatch):
    path = tmp_path / "my_passes.py"
    path.write_text(textwrap.dedent(DECORATED))
    monkeypatch.syspath_prepend(tmp_path)
    yield path
    sys.modules.pop("my_passes", None)


def apply(name, text):
    return custom.run(text, **resolve(name)["options"])


@pytest.mark.parametrize("by_path", [True, False])
def test_a_custom_pass_has_clgens_modules_only_while_it_works(module_file, by_path):
    name = f"{module_file if by_path else 'my_passes'}:Shout"
    assert apply(name, "a") == "A"
    with pytest.raises(ValueError, match="empty"):
        apply(name, "")
    with pytest.raises(Exception, match="broken") as caught:
        apply(name, "bug")
    assert not isinstance(caught.value, ValueError)
    assert not [name for name in sys.modules if name.startswith("deeplearning")]


def test_any_function_of_a_file_will_do_if_it_returns_text(module_file):
    assert apply(f"{module_file}:Plain", "a") == "a"
    with pytest.raises(SettingsError, match="returned NoneType"):
        apply(f"{module_file}:Plain", "")
    assert [path.name for path in module_file.parent.iterdir()] == [module_file.name]


def test_b8_editing_a_custom_pass_changes_its_options(module_file):
    name = f"{module_file}:Shout"
    before = resolve(name)
    assert apply(name, "aB") == "AB"
    module_file.write_text(module_file.read_text().replace("upper", "lower"))
    assert resolve(name) != before
    assert apply(name, "aB") == "ab"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(text: str)", "(source: str)", r"must be annotated \(text: str\) -> str"),
        ("return text.upper()", "return (", "SyntaxError"),
        ("import public", "import clang", "only errors and preprocessors.public"),
    ],
)
def test_a_file_that_does_not_load_is_explained(module_file, old, new, message):
    module_file.write_text(module_file.read_text().replace(old, new))
    with pytest.raises(SettingsError, match=message):
        resolve(f"{module_file}:Shout")


def test_a_pass_may_live_in_a_checkout_of_clgen(module_file):
    folder = module_file.parent / "deeplearning" / "clgen" / "preprocessors"
    folder.mkdir(parents=True)
    module_file.rename(folder / "mine.py")
    importlib.invalidate_caches()
    try:
        assert apply(f"{PREFIX}mine:Shout", "a") == "A"
    finally:
        sys.modules.pop(f"{PREFIX}mine", None)

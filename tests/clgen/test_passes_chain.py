"""The passes as a corpus runs them."""

from progsmith.clgen.passes import resolve
from progsmith.config import Settings
from progsmith.corpus import build_corpus

USUAL_CHAIN = """opencl:ClangPreprocessWithShim opencl:Compile opencl:NormalizeIdentifiers
    opencl:StripDoubleUnderscorePrefixes common:StripDuplicateEmptyLines
    opencl:SanitizeKernelPrototype common:StripTrailingWhitespace opencl:ClangFormat
    common:MinimumLineCount3 opencl:Compile""".split()


def build(folder, files, names):
    (folder / "source").mkdir()
    for name, text in files.items():
        (folder / "source" / name).write_bytes(text.encode())
    passes = [resolve(f"deeplearning.clgen.preprocessors.{name}") for name in names]
    options = {"whole_files": True, "passes": passes}
    settings = Settings(work_dir=folder / "work", workers=1, corpus=options)
    corpus = build_corpus(folder / "source", settings)
    rejections = {record.file: record.rejections for record in corpus.files()}
    return [program.text for program in corpus.programs()], rejections


def test_the_usual_chain_gives_what_start_texts_rely_on(tmp_path):
    files = {
        "scale.cl": '\ufeff// Scales.\r\n#include "size.h"\r\n__kernel\r\n'
        "void scale(__global float *v,"
        "\r\n  const int n)\r\n{\r\n\tint i = get_global_id(0);\r\n\r\n\r\n"
        "\tif (i < n) v[i] *= SIZE; }\r\n",
        "size.h": "#define SIZE 4\n",
        "broken.cl": "kernel void f() {",
    }
    texts, rejections = build(tmp_path, files, USUAL_CHAIN)
    assert texts == [
        "kernel void A(global float* a, const int b) {\n  int c = get_global_id(0);\n\n"
        "  if (c < b)\n    a[c] *= 4;\n}"
    ]
    assert "expected '}'" in rejections["broken.cl"][0].detail


def test_b17_a_crash_of_the_renamer_rejects_the_file_with_a_reason(tmp_path):
    files = {"deep.cl": f"int f(int x) {{ return {'!' * 200_000}x; }}", "plain.cl": "int f();"}
    texts, rejections = build(tmp_path, files, ["opencl:NormalizeIdentifiers"])
    assert texts == ["int A();"]
    assert "crashed" in str(rejections["deep.cl"])

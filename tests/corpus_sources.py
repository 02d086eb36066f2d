"""Small sources for the corpus tests."""


def kernel(value, name="fill"):
    """Kernels with different values stay different after normalising."""
    return f"__kernel void {name}(__global int* out) {{ out[get_global_id(0)] = {value}; }}\n"


def write_tree(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def outcomes(corpus):
    return {record.file: record.outcome for record in corpus.files()}


def text_by_file(corpus):
    return {program.file: program.text for program in corpus.programs()}

"""Makes kernels on vectors, integers, grids and images out of those on flat arrays of floats.

The corpus has few of these, and they differ from the others in little but their first lines.
Each function takes lexemes with spaces between them. What it gives may not compile.
"""

import re
from collections.abc import Iterator
from random import Random

from combining import in_local_memory, with_atomics

_ID = re.compile(r"(?P<type>(?:const )?\w+) (?P<id>\w+) = get_global_id \( 0 \) ;")
_BUFFER = re.compile(r"(?:const )?global (?:const )?float4 \* (?:const |restrict )*(\w+)")
_SAMPLER = "sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_{} | CLK_FILTER_NEAREST ;"


def variants(text: str, random: Random) -> Iterator[str]:
    vectors = on_vectors(text, random.choice("2444448"))
    grid = on_a_grid(random.choice([text, vectors or text]))
    pixels = on_a_grid(on_vectors(text, "4") or "")
    yield from filter(None, [vectors, grid, pixels and on_images(pixels, random)])
    yield from filter(None, [in_local_memory(text, random), with_atomics(text, random)])
    yield from filter(None, [random.random() < 0.35 and on_integers(text)])
    yield from filter(None, [coarser := coarsened(text), coarser and coarsened(coarser)])


def on_vectors(text: str, lanes: str) -> str | None:
    """Let each float in memory be a vector. Those that the host passes by value stay scalars."""
    if re.search(r"float\d|image|struct", text) or "float *" not in text:
        return None
    text = re.sub(r"(?<!\( )\bfloat(?= \w+ =| \w+ [;\[])|\bfloat(?= \*)", f"float{lanes}", text)
    # A value that does not depend on memory has no lanes.
    scalars = set(re.findall(r"\b(?:float|u?int|u?long|size_t) (\w+)", text))
    for name, value in re.findall(r"float\d (\w+) = ([^;]*) ;", text):
        is_set_again = len(re.findall(rf"\b{name} [-+*/]?= ", text)) > 1
        if not is_set_again and scalars >= set(re.findall(r"\b[a-z]{1,2}\b", value)):
            text = text.replace(f"float{lanes} {name} =", f"float {name} =")
            scalars.add(name)
    return text


def on_integers(text: str) -> str | None:
    """Compute on unsigned integers, if the kernel needs nothing that only floats have."""
    text = re.sub(r"\b(\d+)\.0?f\b", r"\1", re.sub(r"\bf(?=m(?:in|ax) )", "", text))
    calls = set(re.findall(r"\b([a-z]\w\w+) \(", text)) - {"for", "while", "min", "max", "barrier"}
    is_real = re.search(r"\d\.|\de|\b[A-Z]+_(?!LOCAL)|INFINITY|double| / ", text)
    if is_real or "float *" not in text or any(not name.startswith("get_") for name in calls):
        return None
    return re.sub(r"\bfloat(?=\d*\b)", "uint", text)


def coarsened(text: str) -> str | None:
    """Let each work-item loop over what was the last dimension of the launch."""
    axis = "2" if "_id ( 2 )" in text else "1"
    last = re.search(rf"(?:const )?(\w+) (\w+) = get_global_id \( {axis} \) ; ", text)
    if not last or text.count(f"_id ( {axis} )") > 1:
        return None
    of, place, text = last[1], last[2], text.replace(last[0], "")
    test = rf"(?:\( {place} {{0}} (\w+) \)|{place} {{0}} (\w+))"
    inside, outside = test.format("<"), test.format(">=")
    if found := re.search(rf" && {inside}(?= &&| \) \{{)|(?<=if \() {inside} &&", text):
        ending = r"\) \{(?=.*\} \}$)"
    elif found := re.search(rf" \|\| {outside}(?= \|\|| \) )|(?<=if \() {outside} \|\|", text):
        ending = r"\) (?:return ;|\{ return ; \})"
    else:
        return None
    before, after = text[: found.start()], text[found.end() :]
    guard = re.match(rf"[^;{{]*?{ending}", after)
    if not guard or re.search(rf"\b{place}\b", before[before.rfind("kernel") :]):
        return None
    body, limit = after[guard.end() :], next(filter(None, found.groups()))
    loop = f"for ( {of} {place} = 0 ; {place} < {limit} ; {place} ++ )"
    return None if "return" in body else f"{before}{guard[0]} {loop} {{{body} }}"


def on_a_grid(text: str) -> str | None:
    """Give two dimensions to a kernel in which each work-item has one element of each buffer."""
    if text.count("get_") != 1 or not (first := _ID.search(text)):
        return None
    of, place, before, after = (
        first["type"],
        first["id"],
        text[: first.start()],
        text[first.end() :],
    )
    guard = re.match(
        rf" if \( {place} (?:>= (\w+) \) (?:return ;|\{{ return ; \}})|< (\w+) \) \{{)", after
    )
    if not guard:
        return None
    width, rest = guard[1] or guard[2], after[guard.end() :]
    if re.search(rf"\b({place}|{width})\b", rest.replace(f"[ {place} ]", "")):
        return None
    before = re.sub(rf"((?:const )?\w+) {width}\b", rf"\1 {width} , \1 height", before)
    test = f"column >= {width} || row >= height ) return ;"
    test = test if guard[1] else f"column < {width} && row < height ) {{"
    ids = f"{of} column = get_global_id ( 0 ) ; {of} row = get_global_id ( 1 ) ;"
    return f"{before}{ids} if ( {test} {of} {place} = row * {width} + column ;{rest}"


def on_images(text: str, random: Random) -> str | None:
    """Turn the buffers of what `on_a_grid` gave into images, if each is only read or written."""
    index = re.search(r"(?:const )?\w+ (\w+) = row \* \w+ \+ column ;", text)
    assert index
    before, rest, at = text[: index.start()], text[index.end() :], "( int2 ) ( column , row )"
    for buffer in _BUFFER.finditer(before):
        name, element = buffer[1], f" {buffer[1]} [ {index[1]} ]"
        stored = rf"{re.escape(element)} = ([^;]*) ;"
        rest, stores = re.subn(stored, rf" write_imagef ( {name} , {at} , \1 ) ;", rest)
        if (stores and element in rest) or re.search(rf"{re.escape(element)} \S+= ", rest):
            return None
        pixel = f"read_imagef ( {name} , nearest , {at} )"
        if rest.count(element) == 1 and f"={element} ;" in rest:
            rest = rest.replace(element, f" {pixel}")
        elif element in rest:
            before += f"float4 {name}_pixel = {pixel} ; "
            rest = rest.replace(element, f" {name}_pixel")
        before = before.replace(buffer[0], f"{'write' if stores else 'read'}_only image2d_t {name}")
    sampler = _SAMPLER.format(random.choice(["NONE", "CLAMP", "CLAMP_TO_EDGE", "CLAMP_TO_EDGE"]))
    return f"{random.choice(['const', 'constant'])} {sampler} {before}{rest}"

"""Makes kernels whose work-items combine their results, out of those that store one result each.

The corpus has few kernels with local memory or atomics. Texts are lexemes with spaces between them.
"""

import re
from random import Random

_ONE_RESULT = re.compile(
    r"(?P<head>.*kernel void [^{]*?) \) \{ (?:const )?(?P<type>\w+) (?P<id>\w+) = "
    r"get_global_id \( 0 \) ; if \( (?P=id) (?:>= (?P<limit>\w+) \) (?:return ;|\{ return ; \})"
    r"|< (?P<bound>\w+) \)(?P<block> \{)?) (?P<body>(?:.*[;}] )?)(?P<out>\w+) \[ (?P=id) \] = "
    r"(?P<value>[^;]*) ; \}(?(block) \})"
)
_BARRIER = "barrier ( CLK_LOCAL_MEM_FENCE ) ;"
# What no work-item's value is changed by, and how one value is combined into another.
_SUM = "0.0f", "{0} += {1} ;"
_OPERATIONS = (
    *[_SUM] * 3,
    ("- INFINITY", "{0} = fmax ( {0} , {1} ) ;"),
    ("INFINITY", "{0} = fmin ( {0} , {1} ) ;"),
)
# Each has the parameter that it needs.
_ATOMIC_ENDINGS = (
    (
        "int bins",
        "int bin = ( int ) ( result * bins ) ; "
        "if ( bin >= 0 && bin < bins ) atomic_inc ( & {out} [ bin ] ) ;",
    ),
    (
        "int bins",
        "int bin = clamp ( ( int ) ( result * bins ) , 0 , bins - 1 ) ; "
        "atomic_add ( & {out} [ bin ] , 1 ) ;",
    ),
    ("float least", "if ( result > least ) atomic_add ( {out} , 1 ) ;"),
    ("float scale", "{combine} ( {out} , convert_{of}_sat ( result * scale ) ) ;"),
    (
        "global const int * labels",
        "{combine} ( & {out} [ labels [ {at} ] ] , convert_{of}_sat ( result * 255.0f ) ) ;",
    ),
    (
        "global const int * labels",
        "if ( result > 0.5f ) atomic_inc ( & {out} [ labels [ {at} ] ] ) ;",
    ),
)


def _parts(text: str) -> dict[str, str] | None:
    found = _ONE_RESULT.fullmatch(text)
    if not found or text.count("get_") > 1 or "return" in found["body"]:
        return None
    is_only_stored = len(re.findall(rf"\b{found['out']}\b", text[text.rindex("kernel") :])) == 2
    is_real = re.search(rf"float \* (?:\w+ )?{found['out']}\b", found["head"])
    parts = found.groupdict() | {"count": found["limit"] or found["bound"]}
    return parts if is_only_stored and is_real else None


def in_local_memory(text: str, random: Random) -> str | None:
    """Reduce, scan or smooth the results of each work-group."""
    if not (parts := _parts(text)):
        return None
    head, of, at, count, out = (parts[key] for key in ("head", "type", "id", "count", "out"))
    (neutral, combine), size = random.choice(_OPERATIONS), "get_local_size ( 0 )"
    pattern = random.choice(["tree", "tree", "tree", "serial", "scan", "neighbours"])
    if random.random() < 0.5:
        opening = f"{head} , local float * shared ) {{"
    else:
        opening = f"{head} ) {{ local float shared [ {random.choice([64, 128, 256, 256])} ] ;"
    first = f"{of} {at} = get_global_id ( 0 ) ;"
    lane, own = f"{of} lane = get_local_id ( 0 ) ;", "shared [ lane ]"
    if pattern in ("tree", "serial") and random.random() < 0.5:
        loop = f"for ( {first} {at} < {count} ; {at} += get_global_size ( 0 ) )"
        work = f"{loop} {{ {parts['body']} {combine.format('result', parts['value'])} }}"
    else:
        lane = f"{first} {lane}"
        work = f"if ( {at} < {count} ) {{ {parts['body']} result = {parts['value']} ; }}"
    halve, total = random.choice([">>= 1", "/= 2"]), f"{out} [ get_group_id ( 0 ) ]"
    ending = {
        "tree": f"for ( {of} step = {size} / 2 ; step > 0 ; step {halve} ) {{ if ( lane < step ) "
        f"{combine.format(own, 'shared [ lane + step ]')} {_BARRIER} }} "
        f"if ( lane == 0 ) {total} = shared [ 0 ] ;",
        "serial": f"if ( lane == 0 ) {{ for ( {of} step = 1 ; step < {size} ; step ++ ) "
        f"{combine.format('result', 'shared [ step ]')} {total} = result ; }}",
        "scan": f"for ( {of} step = 1 ; step < {size} ; step *= 2 ) {{ if ( lane >= step ) "
        f"{combine.format('result', 'shared [ lane - step ]')} {_BARRIER} {own} = result ; "
        f"{_BARRIER} }} if ( {at} < {count} ) {out} [ {at} ] = result ;",
        "neighbours": f"if ( lane > 0 ) {combine.format('result', 'shared [ lane - 1 ]')} "
        f"if ( lane + 1 < {size} ) {combine.format('result', 'shared [ lane + 1 ]')} "
        f"if ( {at} < {count} ) {out} [ {at} ] = result ;",
    }[pattern]
    beginning = f"{opening} {lane} float result = {neutral} ; {work}"
    return f"{beginning} {own} = result ; {_BARRIER} {ending} }}"


def with_atomics(text: str, random: Random) -> str | None:
    """Count, sum or bound the results, over all work-items or in bins."""
    if not (parts := _parts(text)):
        return None
    at, out, counts = parts["id"], parts["out"], random.choice(["int", "uint"])
    head = re.sub(rf"float (\* (?:\w+ )?{out})\b(?!.*kernel)", rf"{counts} \1", parts["head"])
    parameter, ending = random.choice(_ATOMIC_ENDINGS)
    ending = ending.format(
        out=out, at=at, of=counts, combine=f"atomic_{random.choice(['add', 'add', 'max', 'min'])}"
    )
    return (
        f"{head} , {parameter} ) {{ {parts['type']} {at} = get_global_id ( 0 ) ; "
        f"if ( {at} >= {parts['count']} ) return ; {parts['body']} "
        f"float result = {parts['value']} ; {ending} }}"
    )

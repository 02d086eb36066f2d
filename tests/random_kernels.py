"""Writes small random kernels, many of which are undefined, to try the prover on.

A contract states how long each buffer must be. So a load from a buffer of its own, a probe, holds
the prover to the exact bound that it claims for the index.
"""

import random
import re

PROBES = 4
_RULES = {
    "small": "0 | 1 | 1 | 2 | 2 | 3 | 4 | 5 | 7",
    "variable": "a | a | b | b | u | c",
    "datum": "in[i] | in[i + 1] | in[i] % 2 | in[i] - 2",
    "leaf": """<small> | <small> | <variable> | <variable> | <variable> | j | j | k | i | l | l | g
        | n | m | <datum>""",
    "divisor": "2 | 2 | 3 | 4 | m | n | -2 | <leaf> | (<datum> + 3)",
    "value": """<leaf> | <leaf> | <leaf> | <leaf> | (<value> + <leaf>) | (<value> - <leaf>)
        | (<leaf> - <value>) | (<leaf> * <leaf>) | (<value> / <divisor>) | (<value> % <divisor>)
        | (<value> >> <small>) | (<leaf> << <leaf>) | (<value> & <leaf>) | (<leaf> ^ <leaf>)
        | min(<int>, <int>) | max(<int>, <int>) | clamp(<int>, 0, <int>) | abs(<int>) | ~<leaf>
        | (<test> ? <value> : <value>) | (<test>) | (<type>)<value> | t[<index>]
        | f(<leaf>, <leaf>)""",
    "int": "(int)<value>",
    "type": "int | uint | char | uchar | long",
    "order": "< | < | <= | > | >= | == | !=",
    "test": """<leaf> <order> <leaf> | <leaf> <order> <small> | <value> <order> <leaf> | <leaf>
        | <variable> <order> <small> | j <order> <leaf> | l <order> <small> | <datum> > 1
        | (<test> && <test>) | (<test> || <test>) | !(<test>) | <leaf> % 2 == 0""",
    "index": """l | l | 3 - l | j | j | k | <small> % 4 | <value> & 3 | <leaf> / 2 | l + j | l ^ 1
        | (l + <leaf>) % 4 | l + 4 | 2 * l | 2 * l + 1 | <variable>""",
    "own": """i | i | i | i + <small> | 2 * i | 2 * i + <small> | i * <small> + j | i * m + <leaf>
        | j * n + i | g | g * 4 + <index> | n - 1 - i | i / <divisor> | i % <divisor> | <value>
        | i / 2 + i % 2 * <leaf> | i * 4 + (<value> & 3) | l * n + g | i + <value> | i ^ 1""",
    "digit": "i | i | h | h | l | g | j | i / 2 | i % 2 | i / m | i % m | <small> | (in[i] & 1)",
    "stride": "2 | 3 | 4 | 8 | 8 | 16 | n | n | n | m | 2 * n | (n - 1) | n * m | n * n",
    "digits": """h * <stride> + i | i * <stride> + h | (h * n + i) * <stride> + <digit>
        | <digit> * <stride> + <digit> | (<digit> * <stride> + <digit>) * <stride> + <digit>
        | (h + <small>) * n + i + <small> | <digit> * <stride> + i + h * n * <stride>
        | h * <stride> + n - 1 - i | i / m * <stride> + i % m + h * n * n""",
    "pin": "<digit> == <small> | <digit> < <leaf> | <digit> == <digit> | i < n - <small> | h == 0",
    "probe": "x = <buffer>[<value> + 300]; | x = <buffer>[300 - <value>];",
    "change": """<variable> = <value>; | <variable> = <leaf>; | <variable> += <leaf>;
        | <variable> -= <leaf>; | <variable>++; | <variable> *= 2; | <variable> /= 2;""",
    "jump": "break; | break; | continue; | return;",
    "step": "@++ | @++ | @++ | @ += 2 | @ += <leaf> | @++, <variable>++ | @ = @ * 2 + 1",
    "bound": "<small> | 4 | 4 | m | <leaf> | <value>",
    "loop": """for (@ = 0; @ < <bound>; @++) { <body> } | for (@ = 0; @ < 4; @++) { <body> }
        | for (@ = <leaf>; @ <order> <bound>; <step>) { <body> }
        | for (@ = 0; @ < <bound> && <test>; <step>) { <body> }
        | for (@ = <bound>; @ > 0; @ /= 2) { <body> } | for (@ = <bound>; @ >= 0; @--) { <body> }
        | @ = 0; while (@ < <bound>) { <body> @++; }
        | @ = 0; do { @++; <body> } while (@ < <bound>);
        | while (<variable> <order> <bound>) { <change> <body> }""",
    "body": """<statement> | <statement> <statement> | <statement> if (<test>) <jump>
        | if (<test>) <jump> <statement> | if (<test>) { <statement> <jump> } <statement>""",
    "trip": "<simple> | <simple> | <simple> | if (<test>) <jump> | if (a <order> <small>) <jump>",
    "trips": "for (j = 0; j < 4; j++) { <trip> <trip> <trip> }",
    "probes": "x = <buffer>[a + 300]; x = <buffer>[300 - a]; x = <buffer>[b + j + 300];",
    "statement": """<simple> | <simple> | <simple> | <simple> | <simple> | <loop> | <loop>
        | if (<test>) { <statement> } | if (<test>) { <statement> } else { <statement> }
        | if (<test>) { <simple> <statement> } | if (<test>) return;
        | switch (<value>) { case 0: <simple> case 2: <simple> break; default: <simple> }""",
    "wait": "barrier(CLK_LOCAL_MEM_FENCE); | barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);",
    "helper": """return <value>; | if (<test>) return <value>; return <leaf>;
        | for (j = 0; j < <bound>; j++) { if (<test>) return <leaf>; <change> } return <leaf>;""",
}
_THEMES = {
    "bounds": ("<change> | <change> | <probe> | t[<index>] = <value>;", "<probe> <probe>"),
    "invariants": (
        "a = <small>; | a = j; | a = <leaf>; | a += <leaf>; | b = a; | a--; | <change>",
        """a = <datum>; <loop> <probes> | b = a; <loop> <probes> | a = <leaf>; <trips> <probes>
        | a = <datum>; for (j = 0; j < 3 && a <order> <small>; j++) <simple> <probes>""",
    ),
    "tiles": (
        "s[l] = j; | b = s[3 - l]; | b = s[l]; | <wait> | <wait>",
        "s[l] = 0; <wait> <trips> | s[l] = 0; <trips> <simple> | s[l] = 0; <wait> <loop> <simple>",
    ),
    "filling": (
        "w[j] = 1; | w[j] = 1; | y = j; | w[3 - j] = 1;",
        "<trips> a = w[<small> % 4]; | <loop> a = w[<small> % 4]; | <trips> a = y;",
    ),
    "barriers": ("<change> | <change> | <wait>", "if (<variable> <order> <small>) <wait> | <wait>"),
    "global races": (
        """out[<own>] = 1; | out[<own>] = 1; | x = out[<own>]; | <change> | <wait>
        | vstore2((int2)(1), 0, out + (<own>)); | atomic_inc(out + (<own>));""",
        "out[<own>] = 2; | if (<test>) out[<own>] = 2;",
    ),
    "rows": (
        "if (<pin>) out[<digits>] = 1; | x = out[<digits>]; | if (!(<pin>)) return; | <wait>",
        "out[<digits>] = 2; | if (<pin>) out[<digits>] = 2; | if (<pin> && <pin>) out[<digits>]++;",
    ),
    "local memory": (
        """s[<index>] = <value>; | s[l] = <leaf>; <wait> | s[<index>] = <leaf>; <wait> | <wait>
        | a = s[<index>]; | <wait> b = s[<index>]; <wait> | <change>""",
        "<wait> a = s[<index>]; <probe> | b = s[<index>];",
    ),
    "private memory": (
        "w[<index>] = <leaf>; | w[j] = <value>; | *p = <leaf>; | p++; | <change> | y = <leaf>;",
        "a = w[<index>]; <probe> | a = y; | a = *p; | x = <buffer>[w[<small> % 4] + 300];",
    ),
}
_VARIABLES = "int j = 0, k = 0, x, y, t[4] = {1, 0, 3, 2}; uint u = 1; char c = 2;"
_MOST_DEPTH = 7


def _choices(rule):
    parts = re.split(r"\s\|\s(?!CLK)", rule)
    return [" ".join(each.split()) for each in parts]


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        simple, self.last = self.random.choice([*_THEMES.values()])
        self.rules = {name: _choices(rule) for name, rule in (_RULES | {"simple": simple}).items()}
        # Each kernel leaves out some choices, so that the others meet more often.
        for name in ("leaf", "value", "test", "loop", "own", "index", "variable"):
            first, *others = self.rules[name]
            self.rules[name] = [first, *(each for each in others if self.random.random() < 0.6)]
        self.probes = 0

    def expand(self, rule, depth=0, counter="j"):
        def part(found):
            if (name := found[1]) == "buffer":
                self.probes += 1
                return f"probe{self.probes % PROBES}"
            options = self.rules[name]
            if self.random.random() < (depth - 2) / _MOST_DEPTH:
                options = options[:1] if name in ("value", "test", "statement") else options
            chosen = self.random.choice(options).replace("@", counter)
            return self.expand(chosen, depth + 1, "k" if name == "body" else counter)

        return re.sub(r"<(\w+)>", part, rule)


def random_kernel(seed):
    """Its launch has a second axis if it has `h`. `n` is the length of the first, and `m` small."""
    writer = _Writer(seed)
    count, last = (
        writer.random.choice([0, 0, 1, 1, 2, 3]),
        writer.random.choice(_choices(writer.last)),
    )
    start = writer.random.choice(["", "", "s[l] = l; s[l + 4] = 1; <wait>"]) * ("s[" in last)
    body = writer.expand(f"a = <leaf>; b = <leaf>; {start} {'<statement> ' * count}{last}")
    writer.rules["value"] = [each for each in writer.rules["value"] if "f(" not in each]
    writer.rules["leaf"] = _choices("<small> | <variable> | a | b | j")
    writer.rules["divisor"], writer.rules["index"] = ["2", "3", "b"], ["j", "a & 3"]
    writer.rules["test"] = _choices("<leaf> <order> <leaf> | <value> <order> <leaf>")
    writer.rules["bound"] = _choices("<small> | <leaf>")
    helper = f"int f(int a, int b) {{ {_VARIABLES} {writer.expand('<helper>')} }}\n"
    knows_groups = re.search(r"\b(l|g|s)\b", body)
    ids = ", l = get_local_id(0), g = get_group_id(0); local int s[8]" if knows_groups else ""
    ids = f", h = get_global_id(1){ids}" if re.search(r"\bh\b", body) else ids
    probes = "".join(f", constant char* probe{number}" for number in range(PROBES))
    return (
        f"{helper if 'f(' in body else ''}"
        f"kernel void test(int n, int m, global int* out, global const int* in{probes}) {{\n"
        f"int i = get_global_id(0){ids}; int a = 0, b = 1, w[4], *p = w; {_VARIABLES}\n{body} }}\n"
    )

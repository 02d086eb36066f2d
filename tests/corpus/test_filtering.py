"""Licences and secrets."""

import pytest
from corpus_sources import kernel, text_by_file, write_tree

from progsmith.corpus.licences import stated_licence
from progsmith.corpus.secrets import find_secret
from progsmith.corpus.spdx import LicenceChoice
from progsmith.errors import SettingsError

MIT = "Permission is hereby granted, free of\n * charge, to any person obtaining a copy"
BSD = "Redistribution and use in source and binary forms, with or without modification"
# In pieces, so that no scanner takes this file for a leak.
AWS_KEY = "AKIA" + "IOSFODNN7EXAMPLE"


@pytest.mark.parametrize(
    ("text", "licence"),
    [
        (f"/* SPDX-License-Identifier: (mit or GPL-2.0+) */ {BSD}", "(MIT OR GPL-2.0-or-later)"),
        ("// SPDX-License-Identifier: Own-1", "LicenseRef-Own-1"),
        (MIT, "MIT"),
        (BSD, "BSD-2-Clause"),
        (f"{BSD} ... may be used to endorse or promote", "BSD-3-Clause"),
        ('Licensed under the Apache License, Version 2.0 (the "License")', "Apache-2.0"),
        ("GNU LESSER GENERAL PUBLIC LICENSE\n Version 2.1, February 1999", "LGPL-2.1-only"),
        (
            "the GNU General Public License as published by\n# the Free Software Foundation, "
            "either version 3 of the License, or\n# (at your option) any later version.",
            "GPL-3.0-or-later",
        ),
        ("int permission; // see the licence", None),
    ],
)
def test_a_file_states_its_licence(text, licence):
    assert stated_licence(text) == licence


@pytest.mark.parametrize(
    ("chosen", "allowed", "barred"),
    [
        ("mit", "MIT OR GPL-2.0-only", "MIT AND GPL-2.0-only"),
        ("MIT,BSD-*", "(Zlib OR MIT) AND BSD-3-Clause", "(Zlib OR ISC) AND MIT"),
        ("GPL-2.0", "GPL-2.0-or-later WITH Classpath-exception-2.0", "LGPL-2.0-only"),
        ("unknown", None, "MIT"),
        ("Apache 2.0", "Apache-2.0", None),
    ],
)
def test_a_choice_of_licences(chosen, allowed, barred):
    assert LicenceChoice([chosen]).allows(allowed)
    assert not LicenceChoice([chosen]).allows(barred)


def test_the_nearest_licence_counts_and_limits_a_corpus(tmp_path, build_whole):
    files = {"LICENSE.txt": MIT, "a.cl": "a", "deep/er/b.cl": "b", "c.cl": f"// {BSD}"}
    files |= {"own/COPYING": "All rights reserved", "own/d.cl": "d", "py/p/e.cl": "e"}
    files |= {"py/p-1.dist-info/METADATA": "Classifier: License :: OSI Approved :: ISC License"}
    root = write_tree(tmp_path / "source", files)
    everything = build_whole(root, include=["*.cl"])
    assert everything.summary.licences == {"MIT": 2, "BSD-2-Clause": 1, "ISC": 1, "unknown": 1}
    for source in (root, everything.path):
        corpus = build_whole(source, include=["*.cl"], licences=["MIT"])
        kept = [record.file for record in corpus.files() if corpus.source_text(record)]
        assert kept == list(text_by_file(corpus)) == ["a.cl", "deep/er/b.cl"]
    with pytest.raises(SettingsError, match="'MITT' is no SPDX id"):
        build_whole(root, licences=["MITT"])


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        (f"{'x ' * 5000}// {AWS_KEY}", "AWS Access Key"),
        ("-----BEGIN RSA PRIVATE" + " KEY-----", "Private Key"),
        ("// ghp_" + "aB3" * 12, "GitHub Token"),
        ("// https://me:hunter2@example.org", "Basic Auth Credentials"),
        ('char password[] = "hunter2";', "Secret Keyword"),
        ('#define API_KEY "s3cr3t-v4lue"', "Secret Keyword"),
        ('token = "q7Zp2LxV9mKd4RtY8wBn1HcF6sJe3GuA"', "Base64 High Entropy String"),
        ("uint key = round_keys[0] ^ secret; uint pwd = password[i];", None),
        (
            "constant ulong keys[] = {0x428a2f98d728ae22ACCA0123456789ABCDEF, 0x7137449123ef65cd};",
            None,
        ),
        ('digest = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08";', None),
        ('printf("Enter password: "); char* PASSWORD_FIELD = "password";', None),
        ("int key = APERTURESIZE ; // version 1.2.3.4", None),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_secrets_are_told_from_ordinary_code(line, kind):
    assert find_secret(f"İ\n{line}\n") == (kind and f"{kind} on line 2")


def test_what_is_dropped_reaches_no_program_even_through_a_header(tmp_path, build):
    files = {
        "LICENSE": MIT,
        "leak.cl": f"// {AWS_KEY}\n" + kernel(101),
        "leak.h": f'#define V "{AWS_KEY}"[0]',
        "bsd.h": f"// {BSD}\n#define V 102",
        **{f"{h}.cl": f'#include "{h}"\n{kernel("V")}' for h in ("leak.h", "bsd.h")},
        "good.cl": kernel(103),
    }
    corpus = build(write_tree(tmp_path / "source", files), licences=["MIT"], repair=False)
    assert list(text_by_file(corpus)) == ["good.cl"]
    leak = next(record for record in corpus.files() if record.file == "leak.cl")
    assert (leak.rejections[0].cause, corpus.source_text(leak)) == ("holds a secret", None)
    stored = [path.read_bytes() for path in (tmp_path / "work").rglob("*") if path.is_file()]
    assert AWS_KEY.encode() not in b"".join(stored)
    kept = build(tmp_path / "source", whole_files=True, drop_secrets=False)
    assert kept.summary.programs == len(files)

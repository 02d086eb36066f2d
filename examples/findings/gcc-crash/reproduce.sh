#!/bin/sh
# Exits 0 while the fault is there. Set TOOL to try another build of the compiler or its host.
[ -n "$TOOL" ] || TOOL=gcc
work=$(mktemp -d) || exit 2
trap 'rm -rf "$work"' EXIT
(cd "$(dirname "$0")" && cp test.c "$work") && cd "$work" || exit 2
export LC_ALL=C TMPDIR="$work"

timeout 60 "$TOOL" -O3 -march=native -std=c11 -w -ffp-contract=off test.c -o ./test -lm > said.txt 2>&1
status=$?
cat said.txt
[ $status -eq 1 ] && grep -qF -e 'internal compiler error: in gimplify_expr, at gimplify.cc:15905' said.txt

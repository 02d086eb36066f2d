#!/bin/sh
# Exits 0 while the fault is there. Set TOOL to try another build of the compiler or its host.
[ -n "$TOOL" ] || TOOL=tcc
work=$(mktemp -d) || exit 2
trap 'rm -rf "$work"' EXIT
(cd "$(dirname "$0")" && cp test.c expected.txt "$work") && cd "$work" || exit 2
export LC_ALL=C TMPDIR="$work"

timeout 60 "$TOOL" -w test.c -o ./test -lm || exit 1
timeout 15 ./test > got.txt
case $? in
  0) ! diff expected.txt got.txt ;;
  126 | 127) exit 2 ;;
  *) echo "the program failed" ;;
esac

#!/bin/sh
# Exits 0 while the fault is there. Set TOOL to try another build of the compiler or its host.
[ -n "$TOOL" ] || TOOL=python3
work=$(mktemp -d) || exit 2
trap 'rm -rf "$work"' EXIT
(cd "$(dirname "$0")" && cp test.cl launch.json host.py expected.txt "$work") && cd "$work" || exit 2
export LC_ALL=C TMPDIR="$work" CL_CONFIG_CPU_TBB_NUM_WORKERS=1

timeout 60 "$TOOL" host.py --platform 'Intel(R) OpenCL' --library "$VIRTUAL_ENV/lib/libintelocl.so" > got.txt || exit 1
! diff expected.txt got.txt

#!/usr/bin/env bash
# fuzz.sh PROGRAM SEED...: runs a libFuzzer program as a Bazel test. A SEED is a file or a folder.
set -euo pipefail
program=$1
shift
corpus=$TEST_TMPDIR/corpus
mkdir -p "$corpus"
cp -rL --backup=numbered "$@" "$corpus"
exec "$program" -max_total_time="${FUZZ_SECONDS:-3}" -timeout=60 -verbosity=0 -print_final_stats=1 \
  -artifact_prefix="$TEST_UNDECLARED_OUTPUTS_DIR/" "$corpus"

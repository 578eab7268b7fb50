#!/usr/bin/env bash
# Assembles the folder, and runs its script against the simulated CUDA.
set -euo pipefail
tools/gpu_check/assemble.sh "$1" "$2" "$TEST_TMPDIR/gpu-check"
simulation=$PWD/tests/sim_cuda/lib
cd "$TEST_TMPDIR"
export TMPDIR=$TEST_TMPDIR
gpu-check/check.sh --simulate "$simulation"

# A check that cannot fail proves nothing.
if SIM_CUDA_FAIL=cuInit:1 gpu-check/check.sh --simulate "$simulation"; then
  echo "check.sh passed without a working CUDA" >&2
  exit 1
fi

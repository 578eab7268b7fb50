#!/usr/bin/env bash
# Prints the CUDA toolkit's folder, installing one from conda-forge where the machine has none.
set -euo pipefail
# shellcheck source=tools/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

for toolkit in "${CUDA_PATH:-}" "${CUDA_HOME:-}" /usr/local/cuda /opt/cuda; do
  [[ -n $toolkit && -x $toolkit/bin/nvcc ]] || continue
  for headers in include targets/x86_64-linux/include extras/CUPTI/include; do
    [[ -e $toolkit/$headers/cupti.h ]] || continue
    echo "$toolkit"
    exit
  done
  echo "libprof: passing over $toolkit, which has no cupti.h" >&2
done
need_conda cuda-12.9 cuda-version=12.9 cuda-cupti-dev cuda-cudart-dev cuda-cudart-static \
  cuda-nvtx-dev cuda-nvcc-tools cuda-nvcc-impl cuda-profiler-api
echo "$LIBPROF_CACHE/cuda-12.9"

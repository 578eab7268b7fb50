#!/usr/bin/env bash
# Prints the CUDA toolkit's folder, installing one from conda-forge where the machine has none.
set -euo pipefail
# shellcheck source=tools/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

for toolkit in "${CUDA_PATH:-}" "${CUDA_HOME:-}" /usr/local/cuda /opt/cuda; do
  if [[ -n $toolkit && -x $toolkit/bin/nvcc ]]; then
    echo "$toolkit"
    exit
  fi
done
need_conda cuda-12.9 cuda-version=12.9 cuda-cupti-dev cuda-cudart-dev cuda-cudart-static \
  cuda-nvtx-dev cuda-nvcc-tools cuda-nvcc-impl cuda-profiler-api
echo "$LIBPROF_CACHE/cuda-12.9"

#!/usr/bin/env bash
# Profiles a built example on this machine's GPU, or else against the simulated CUDA.
set -euo pipefail
example=${1:-slow_host}
prof=bazel-bin/cli/prof
program=bazel-bin/examples/cuda/$example

# Running it is the only sure test: a GPU may have too old a driver, or be out of reach.
if ! { [[ -e /dev/nvidiactl || -e /dev/dxg ]] && "$program" 2>/dev/null; }; then
  echo "No usable GPU here, so CUDA is simulated."
  export LD_LIBRARY_PATH=$PWD/bazel-bin/tests/sim_cuda/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
fi

mkdir -p out
"$prof" run -o out/demo.prof -- "$program"
"$prof" report out/demo.prof
"$prof" export out/demo.prof --format html -o out/demo.html
echo
echo "That was examples/cuda/$example.cu. Open out/demo.html to explore it."

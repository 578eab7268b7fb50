#!/usr/bin/env bash
# Holds libprof to kernels of known length on this machine's GPU, and prints PASS or FAIL.
#
#   ./check.sh [--simulate FOLDER]    FOLDER has the simulated CUDA of libprof's tests
#
# PYTHON names the interpreter that has PyTorch. The recordings are kept if a check fails.
set -uo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
prof=$here/bin/prof
workload=$here/bin/workload
python=${PYTHON:-python3}
results=$(mktemp -d)
failures=0

"$prof" --version >/dev/null 2>&1 ||
  export LD_LIBRARY_PATH=$here/lib/system${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
"$prof" --version || exit 2
# PyTorch brings its own CUDA libraries, so only the workload gets ours.
cuda=$here/lib/cuda
simulated=false
if [[ $# == 2 && $1 == --simulate ]]; then
  cuda=$2
  simulated=true
  echo "CUDA is simulated: these are not the figures of a GPU."
elif (($#)); then
  echo "usage: $0 [--simulate FOLDER]" >&2
  exit 2
fi
with_cuda() { LD_LIBRARY_PATH=$cuda:$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "$@"; }

# check DESCRIPTION COMMAND...
check() {
  local description=$1
  shift
  if "$@"; then
    echo "pass  $description"
  else
    echo "FAIL  $description"
    failures=$((failures + 1))
  fi
}

# total FILE METRIC [PATTERN]: over the stacks that match.
total() {
  "$prof" export "$1" --format folded --metric "$2" |
    awk -v pattern="${3:-}" '$0 ~ pattern { sum += $NF } END { printf "%.0f\n", sum }'
}

# check_near DESCRIPTION NANOSECONDS EXPECTED: within 5%.
check_near() {
  check "$1: $(($2 / 1000)) us, of $(($3 / 1000)) expected" \
    test $(($2 * 100 >= $3 * 95 && $2 * 100 <= $3 * 105 && $3 > 0)) = 1
}

# check_most DESCRIPTION FILE METRIC PATTERN: those stacks have over half of the metric.
check_most() {
  local part whole
  part=$(total "$2" "$3" "$4")
  whole=$(total "$2" "$3")
  check "$1: $((whole > 0 ? part * 100 / whole : 0))% of $3" test $((part * 2 > whole)) = 1
}

reports() { [[ $("$prof" report "$1" --json | tr -d ' \n') == *"$2"* ]]; }
loses_nothing() { ! [[ $("$prof" report "$1" --json | tr -d ' \n') =~ \"lost\":\{[^}]*gpu_ ]]; }

if ! plain_ns=$(with_cuda "$workload" cost); then
  echo "FAIL: CUDA does not work here, even without libprof."
  rmdir "$results"
  exit 1
fi

for backend in cupti events explicit; do
  file=$results/$backend.prof
  check "$backend: the program runs" \
    with_cuda "$prof" run -q -o "$file" --gpu "$backend" --window cudaProfilerStart -- "$workload" known
  check "$backend: that back end was used" reports "$file" "\"gpu_backend\":\"$backend\""
  check "$backend: no GPU record is lost" loses_nothing "$file"
  check_near "$backend: long kernels" "$(total "$file" gpu_time 'RunStreams.*Lengthy')" 400000000
  check_near "$backend: kernels beside them" "$(total "$file" gpu_time 'RunStreams.*Brief')" 300000000
  check_near "$backend: graphs" "$(total "$file" gpu_time RunGraph)" 200000000
  check "$backend: bytes copied" test "$(total "$file" h_to_d_bytes)" = 10485760
  check_most "$backend: the GPU idles for Prepare" "$file" gpu_idle_cause Prepare
  check "$backend: the CPU waits most for the long kernels" test \
    "$(total "$file" cpu_idle_cause Lengthy)" -gt "$(total "$file" cpu_idle_cause 'RunStreams.*Brief')"
done

file=$results/shared.prof
SIM_CUDA_SHARED=$results/device check "two processes run" \
  with_cuda "$prof" run -q -o "$file" --gpu cupti -- "$workload" shared
check_most "one waits for the other's kernel" "$file" cpu_idle_cause 'Hog.*Lengthy'

costs=("no profiler: $plain_ns")
for backend in cupti events; do
  costs+=("libprof, $backend: $(with_cuda "$prof" run -q -o "$results/cost-$backend.prof" \
    --gpu "$backend" -- "$workload" cost)")
done

if ! $simulated && "$python" -c 'import torch; assert torch.cuda.is_available()' 2>/dev/null; then
  script=$here/torch_workload.py
  file=$results/torch.prof
  expected_ns=$("$prof" run -q -o "$file" -- "$python" "$script" known)
  check_near "PyTorch: kernels, under their Python function" \
    "$(total "$file" gpu_time spin_kernels)" "${expected_ns:-0}"
  costs+=("PyTorch, no profiler: $("$python" "$script" cost)"
    "PyTorch, libprof: $("$prof" run -q -o "$results/cost-torch.prof" -- "$python" "$script" cost)"
    "PyTorch, its own profiler: $("$python" "$script" profiled)")
else
  echo "skip  PyTorch: $python has none that can use a GPU"
fi

echo "Nanoseconds a launch:"
printf '  %s\n' "${costs[@]}"
check "every cost was measured" test "$(printf '%s\n' "${costs[@]}" | grep -c '[0-9]$')" = "${#costs[@]}"

if ((failures)); then
  echo "FAIL: $failures checks. The recordings are in $results."
  exit 1
fi
rm -r "$results"
echo PASS

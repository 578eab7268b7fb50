#!/usr/bin/env bash
# Builds every benchmarks/TOPIC/*_benchmark, then runs them one at a time.
# Usage: benchmarks/run.sh TOPIC ROWS [BAZEL_FLAG...]; an empty TOPIC or ROWS means all.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=tools/common.sh
source tools/common.sh
topic=$1 rows=${2:-.}
shift 2
export LIBPROF_TRACES=${LIBPROF_TRACES:-$PWD/../shared/traces}

labels=$(tools/bazel.sh query --noshow_progress \
  "filter('_benchmark$', kind('rule', //benchmarks/${topic:+$topic/}...))")
mapfile -t targets <<<"$labels"
tools/bazel.sh build "$@" "${targets[@]}"

TMPDIR=$(mktemp -d)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT
echo "$(sed -n '/^model name/{s/.*: //p;q}' /proc/cpuinfo), $(nproc) cores, Linux $(uname -r)"
echo "Each figure is a median, with the range of the middle half of the rounds."
status=0
for target in "${targets[@]}"; do
  path=${target#//}
  "bazel-bin/${path/://}" "--benchmark_filter=$rows" 2> >(grep -v '^Failed to match' >&2) || status=1
done
exit "$status"

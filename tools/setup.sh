#!/usr/bin/env bash
# setup.sh GROUP...: installs what tools/setup/GROUP*.sh ask for. The groups: build, test, lint, bench.
set -euo pipefail
tools=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=tools/common.sh
source "$tools/common.sh"

for group in "$@"; do
  for list in "$tools/setup/$group"*.sh; do
    # shellcheck source=/dev/null
    source "$list"
  done
done

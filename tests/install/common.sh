# shellcheck shell=bash
# Shared by the tests in this folder. They work outside the checkout, in $work.
set -euo pipefail
runfiles=$PWD
consumer=$runfiles/tests/install/consumer
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# main_job PREFIX APP: the program finds its own busy line, and the installed prof agrees.
main_job() {
  PROF_OUTPUT=$work/app.prof "$2" || fail "$2 did not find its busy line"
  local report
  report=$("$1/bin/prof" report "$work/app.prof")
  [[ $report == *BusyLoop*app.c:* ]] || fail "the report of $2 lacks its busy line: $report"
  rm "$work/app.prof"
}

# build_app COMPILER PACKAGE OUT
build_app() {
  # shellcheck disable=SC2046 # The flags are several words.
  "$1" -std=c99 -pedantic -Wall -Wextra -Werror -O2 -g "$consumer/app.c" -o "$3" \
    $(pkg-config --cflags --libs "$2")
}

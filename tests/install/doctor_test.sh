#!/usr/bin/env bash
# prof doctor, on the real machine and with CUPTI laid out as pip does.
# shellcheck source=tests/install/common.sh
source tests/install/common.sh
prof=$runfiles/cli/prof

expect() { grep -qE -- "$1" said || fail "no line matches '$1' in: $(cat said)"; }

echo 'int main(void) { return 0; }' >empty.c
gcc -g empty.c -o with_lines
gcc -s empty.c -o stripped
wheel=$work/site/nvidia/cuda_cupti/lib
mkdir -p "$wheel"
cp "$runfiles/$1" "$wheel/libcupti.so.12"
echo "no library" >"$wheel/libcupti.so.11"

LD_LIBRARY_PATH=$(dirname "$runfiles/$2") PYTHONPATH=$work/site \
  "$prof" doctor ./with_lines ./stripped >said
expect '^  timer +works, at about [1-9][0-9]+ Hz'
expect '^  direct +works'
expect '^  perf +(works|no: .+)'
expect '^  driver .*libcuda\.so.*CUDA 1[23]\..*simulated'
expect "^  CUPTI \(pip\) +$wheel/libcupti\.so\.12: usable"
expect "^  CUPTI \(pip\) +$wheel/libcupti\.so\.11: does not load"
expect '^  with_lines +names, files and lines'
expect '^  stripped +only exported names'
expect '^  - Frames in stripped have no lines.*-g'

status=0
TMPDIR=$work/absent "$prof" doctor >said || status=$?
((status == 1)) || fail "with nothing recorded, the status is $status"
expect "no: cannot write in $work/absent"
! "$prof" doctor ./absent 2>said || fail "a missing program is no error"
expect 'absent'

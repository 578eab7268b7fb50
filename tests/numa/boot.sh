#!/usr/bin/env bash
# boot.sh INIT PROF LIBPROF HOST: profiles HOST on a virtual machine with two NUMA nodes.
set -euo pipefail
init=$1 prof=$(realpath "$2") library=$(realpath "$3") host=$(realpath "$4")
root=$(mktemp -d "${TEST_TMPDIR:-/tmp}/root.XXXXXX")
trap 'rm -rf "$root" "$root.cpio"' EXIT

# The host keeps its path, so that the recording can be read outside.
mkdir -p "$root"/{proc,sys,dev,tmp,prefix/bin,prefix/lib}
cp "$init" "$root/init"
strip -o "$root/prefix/bin/prof" "$prof"
strip -o "$root/prefix/lib/libprof.so" "$library"
{
  echo "$host"
  ldd "$init" "$prof" "$library" "$host" | grep -oP '/\S+(?= \(0x)'
} | sort -u | xargs cp -L --parents -t "$root"
(cd "$root" && find . | cpio --quiet -o -H newc) >"$root.cpio"

qemu-system-x86_64 -accel tcg -nic none -nodefaults -display none -serial stdio -no-reboot \
  -m 256M -smp 2 \
  -object memory-backend-ram,id=m0,size=128M -numa node,memdev=m0,cpus=0 \
  -object memory-backend-ram,id=m1,size=128M -numa node,memdev=m1,cpus=1 \
  -kernel "$LIBPROF_CACHE/numa-kernel/vmlinuz" -initrd "$root.cpio" \
  -append "console=ttyS0 loglevel=1 panic=-1 mitigations=off numa_balancing=disable \
transparent_hugepage=never cryptomgr.notests -- \
/prefix/bin/prof run --numa --hz 100 -o /out.prof $host two-nodes"

#!/usr/bin/env bash
# install.sh TREE.tar PREFIX
set -euo pipefail
# make leaves a leading ~ as it is.
prefix=${2/#\~\//${HOME:-}/}
[[ -n $prefix ]] || { echo "libprof: PREFIX is empty" >&2 && exit 1; }
mkdir -p "$prefix"
# Folders that are there keep their modes and links; files are replaced, not written into, so that
# running programs are safe.
tar -xf "$1" -C "$prefix" --no-overwrite-dir --keep-directory-symlink --no-same-owner --touch
echo "libprof: installed in $prefix"

#!/usr/bin/env bash
# Builds Abseil and libunwind from Debian's sources, once a machine, and prints where they are.
# Debian's own static builds are not position independent, so they cannot go into libprof.so.
# Without apt, set LIBPROF_ABSEIL_SOURCE and LIBPROF_LIBUNWIND_SOURCE to unpacked releases.
set -euo pipefail
# shellcheck source=tools/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
prefix=$LIBPROF_CACHE/deps-1
work=$prefix/work

# Uses a private package list, so that it needs no privileges and leaves the machine's alone.
apt_source() {
  local apt=$work/apt file
  local options=(-qq -o "Dir::Etc::SourceList=$apt/sources.list" -o "Dir::Etc::SourceParts=$apt/parts"
    -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt/cache" -o APT::Sandbox::User=root)
  if [[ ! -d $apt ]]; then
    mkdir -p "$apt/parts" "$apt/lists/partial" "$apt/cache"
    { cat /etc/apt/sources.list /etc/apt/sources.list.d/*.list 2>/dev/null || true; } |
      sed -n 's/^deb /deb-src /p' >"$apt/sources.list"
    for file in /etc/apt/sources.list.d/*.sources; do
      [[ ! -e $file ]] || sed 's/^Types:.*/Types: deb-src/' "$file" >"$apt/parts/${file##*/}"
    done
    # Third-party repositories often carry no sources.
    apt-get "${options[@]}" update || true
  fi
  (cd "$work" && apt-get "${options[@]}" source --download-only "$1")
  dpkg-source -x "$work/$1"_*.dsc "$work/$1"
}

# fetch PACKAGE VARIABLE
fetch() {
  if [[ -n ${!2:-} ]]; then
    cp -r "${!2}" "$work/$1"
  elif have apt-get; then
    apt_source "$1"
  else
    die "set $2 to the unpacked sources of $1"
  fi
}

build_abseil() {
  fetch abseil LIBPROF_ABSEIL_SOURCE
  cd "$work/abseil"
  # A namespace of its own keeps this copy apart from the host's.
  sed -i -E -e 's/^(#define ABSL_OPTION_USE_INLINE_NAMESPACE) .*/\1 1/' \
    -e 's/^(#define ABSL_OPTION_USE_STD_[A-Z_]+) .*/\1 2/' \
    -e 's/^(#define ABSL_OPTION_INLINE_NAMESPACE_NAME) .*/\1 libprof/' absl/base/options.h
  find absl -name '*.cc' | grep -E '^absl/(base|container|crc|debugging|hash|numeric|profiling|status|strings|synchronization|time|types)/' |
    grep -vE 'test|benchmark|fuzz|_win|print_hash|failure_signal|matchers' |
    xargs -P "$(nproc)" -I{} "${CXX:-g++}" -std=c++17 -O2 -DNDEBUG -w -fPIC -fvisibility=hidden \
      -ffunction-sections -fdata-sections -I. -c {} -o {}.o
  find absl -name '*.o' -print0 | xargs -0 ar qcs "$prefix/lib/libabsl.a"
  find absl \( -name '*.h' -o -name '*.inc' \) -print0 | xargs -0 cp --parents -t "$prefix/include"
  cp LICENSE "$prefix/licences/abseil.txt"
}

build_libunwind() {
  fetch libunwind LIBPROF_LIBUNWIND_SOURCE
  cd "$work/libunwind"
  [[ -x configure ]] || autoreconf -i
  # With C++ exceptions enabled it defines _Unwind_*, and would take over the host's.
  ./configure --prefix="$prefix" --libdir="$prefix/lib" --with-pic --disable-shared \
    --disable-cxx-exceptions --disable-minidebuginfo --disable-zlibdebuginfo --disable-coredump \
    --disable-ptrace --disable-setjmp --disable-tests --disable-documentation \
    --disable-weak-backtrace CFLAGS=-O2
  make -j"$(nproc)" install
  cp COPYING "$prefix/licences/libunwind.txt"
}

build_all() {
  [[ ! -e $prefix/.complete ]] || return 0
  echo "libprof: building Abseil and libunwind, once (log: $prefix.log)" >&2
  rm -rf "$prefix"
  mkdir -p "$work" "$prefix"/{lib,include,licences}
  trap '[[ -e $prefix/.complete ]] || tail -n 20 "$prefix.log" >&2' EXIT
  (build_abseil) >"$prefix.log" 2>&1
  (build_libunwind) >>"$prefix.log" 2>&1
  rm -rf "$work"
  touch "$prefix/.complete"
}

with_lock deps build_all
echo "$prefix"

#!/usr/bin/env bash
# tree.sh OUT.tar FILE...: lays the files out as they are installed.
set -euo pipefail
out=$1
shift
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
licences=$tree/share/doc/libprof/licences
version=$(printf '%s\n' "$@" | grep '/prof/base\.h$' |
  xargs sed -n 's/^#define PROF_VERSION "\(.*\)"/\1/p')

# fill TEMPLATE FOLDER
fill() {
  sed "s/@VERSION@/$version/" "$1" | install -D -m 644 /dev/stdin "$2/$(basename "$1" .in)"
}

for file in "$@"; do
  case $file in
    */prof) install -D -t "$tree/bin" "$file" ;;
    *.so) install -D -t "$tree/lib" "$file" ;;
    *.a) install -D -m 644 -t "$tree/lib" "$file" ;;
    */python/* | python/*) install -D -m 644 -t "$tree/lib/python3/site-packages/libprof" "$file" ;;
    */nvToolsExt.h) sed '/\*\//q' "$file" | install -D -m 644 /dev/stdin "$licences/nvtx.txt" ;;
    *.h | *.hpp) install -D -m 644 -t "$tree/include/prof" "$file" ;;
    *.pc.in) fill "$file" "$tree/lib/pkgconfig" ;;
    *.cmake.in) fill "$file" "$tree/lib/cmake/prof" ;;
    *.txt) install -D -m 644 -t "$licences" "$file" ;;
    *) echo "tree.sh: no place for $file" >&2 && exit 1 ;;
  esac
done

# NVTX's header holds only a notice. Its licence, like Abseil's, is Apache 2.0.
cat "$licences/abseil.txt" >>"$licences/nvtx.txt"

# Header-only libraries that come from the system.
for library in rapidjson:rapidjson-dev protozero:libprotozero-dev; do
  notice=/usr/share/doc/${library#*:}/copyright
  if [[ -e $notice ]]; then
    install -m 644 "$notice" "$licences/${library%:*}.txt"
  else
    echo "libprof: $notice is missing, so the licence of ${library%:*} is not packaged" >&2
  fi
done

tar -cf "$out" -C "$tree" --sort=name --owner=0 --group=0 --numeric-owner --mtime=2020-01-01 \
  --mode=go-w,a+rX bin include lib share

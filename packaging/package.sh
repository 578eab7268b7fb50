#!/usr/bin/env bash
# package.sh TREE.tar FOLDER: writes a tarball and, where dpkg is, a .deb.
set -euo pipefail
tree=$(realpath "$1")
mkdir -p "$2"
out=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
umask 022
version=$(tar -xOf "$tree" lib/pkgconfig/prof.pc | sed -n 's/^Version: //p')

name=libprof-$version-linux-$(uname -m)
mkdir "$name"
tar -xf "$tree" -C "$name"
tar -czf "$out/$name.tar.gz" --sort=name --owner=0 --group=0 "$name"
echo "$out/$name.tar.gz"

if ! command -v dpkg-shlibdeps >/dev/null; then
  echo "libprof: no .deb was built, since dpkg-dev is not installed" >&2
  exit
fi
mkdir -p deb/DEBIAN debian
mv "$name" deb/usr
# The loader searches /usr/lib by itself.
sed -i -e 's|^prefix=.*|prefix=/usr|' -e 's| -Wl,-rpath,[^ ]*||' deb/usr/lib/pkgconfig/*.pc
mv deb/usr/lib/python3/{site,dist}-packages
touch debian/control
depends=$(dpkg-shlibdeps -O --warnings=0 deb/usr/bin/prof deb/usr/lib/libprof.so 2>shlibdeps.log) ||
  { cat shlibdeps.log >&2 && exit 1; }
architecture=$(dpkg --print-architecture)
cat >deb/DEBIAN/control <<END
Package: libprof
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-libprof} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk deb/usr | cut -f1)
Depends: ${depends#*=}
Suggests: zlib1g-dev, libgmock-dev, libbenchmark-dev
Section: devel
Priority: optional
Description: sampling profiler for CPU and GPU waits, with a C API
 The library, its headers and the prof command.
END
echo "activate-noawait ldconfig" >deb/DEBIAN/triggers
deb=$out/libprof_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zgzip --build deb "$deb" >/dev/null
echo "$deb"

# shellcheck shell=bash
need_debian qemu-system-x86 cpio

# Unpacks a kernel for the two-node test. Installing one would change how this machine boots.
fetch_numa_kernel() {
  local folder=$LIBPROF_CACHE/numa-kernel package
  [[ ! -e $folder/vmlinuz ]] && have apt-get || return 0
  package=$(apt-cache depends linux-image-cloud-amd64 linux-image-virtual 2>/dev/null |
    sed -n 's/^ *Depends: \(linux-image-[0-9].*\)/\1/p' | head -n 1) || true
  mkdir -p "$folder"
  if [[ -n $package ]] && (cd "$folder" && apt-get -qq -o APT::Sandbox::User=root download "$package"); then
    dpkg-deb --fsys-tarfile "$folder/$package"_*.deb |
      tar -xO --wildcards './boot/vmlinuz-*' >"$folder/partial"
    mv "$folder/partial" "$folder/vmlinuz"
    rm "$folder"/*.deb
  else
    echo "libprof: found no kernel package, so the two-node NUMA test will be skipped" >&2
  fi
}
with_lock numa-kernel fetch_numa_kernel

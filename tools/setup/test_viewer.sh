# shellcheck shell=bash
# The real readers of the exports, and a browser for the HTML report.
have chromium || need_debian chromium
need_debian fonts-dejavu-core
need_conda node-24 nodejs=24.16.0
# Later versions of Go compile pprof on its first use.
need_conda go-1.23 go-nocgo=1.23.12

install_npm_packages() {
  local from=$1 prefix=$LIBPROF_CACHE/npm
  ! cmp -s "$from/package-lock.json" "$prefix/installed.json" || return 0
  echo "libprof: installing the packages of package.json" >&2
  mkdir -p "$prefix"
  cp "$from/package.json" "$from/package-lock.json" "$prefix"
  (cd "$prefix" && PATH=$LIBPROF_CACHE/node-24/bin:$PATH npm ci --ignore-scripts --no-audit \
    --no-fund --no-update-notifier --loglevel=error >&2) || die "npm could not install package.json"
  cp "$from/package-lock.json" "$prefix/installed.json"
}
with_lock npm install_npm_packages "$(dirname "${BASH_SOURCE[0]}")/../.."

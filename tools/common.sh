# shellcheck shell=bash
# Shared by the scripts in this folder: where things are cached, and how a missing one is installed.

LIBPROF_CACHE=${LIBPROF_CACHE:-${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/libprof}
export LIBPROF_CACHE

die() {
  echo "libprof: $*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null 2>&1; }

# with_lock NAME COMMAND...: keeps concurrent builds from installing the same thing twice.
with_lock() {
  mkdir -p "$LIBPROF_CACHE"
  local name=$1
  shift
  (
    flock 9
    "$@"
  ) 9>"$LIBPROF_CACHE/$name.lock"
}

# need_debian PACKAGE...: installs those that are missing. Elsewhere the compiler names what is.
need_debian() {
  have dpkg-query || return 0
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    have sudo || die "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "libprof: installing ${missing[*]}" >&2
  with_lock apt "${as_root[@]}" apt-get -qq update >&2 || true
  with_lock apt "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -y -o DPkg::Lock::Timeout=600 --no-install-recommends \
    install "${missing[@]}" >/dev/null ||
    die "could not install Debian packages: ${missing[*]}"
}

create_conda_env() {
  local prefix=$1 tool
  shift
  [[ ! -e $prefix/.complete ]] || return 0
  for tool in micromamba mamba conda; do
    have "$tool" || continue
    echo "libprof: installing $* with $tool" >&2
    rm -rf "$prefix"
    "$tool" create -y -q -p "$prefix" --override-channels -c conda-forge "$@" >&2 ||
      die "$tool could not install: $*"
    touch "$prefix/.complete"
    return 0
  done
  die "install $*, or micromamba, mamba or conda so that the build can fetch it"
}

# need_conda NAME SPEC...: makes the environment $LIBPROF_CACHE/NAME from conda-forge, once.
need_conda() {
  local name=$1
  shift
  with_lock "$name" create_conda_env "$LIBPROF_CACHE/$name" "$@"
}

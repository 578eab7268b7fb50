# shellcheck shell=bash
need_debian git clang-format clang-tidy shellcheck mypy python3 libgtest-dev libgmock-dev \
  libbenchmark-dev
need_conda buildifier buildifier

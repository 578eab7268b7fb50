# shellcheck shell=bash
need_debian libgtest-dev libgmock-dev libbenchmark-dev xz-utils perl python3 clang libclang-rt-dev

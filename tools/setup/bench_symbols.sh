# shellcheck shell=bash
need_debian linux-perf clang-tidy

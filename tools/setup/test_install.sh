# shellcheck shell=bash
need_debian cmake pkg-config git libabsl-dev libunwind-dev libjemalloc-dev

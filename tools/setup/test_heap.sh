# shellcheck shell=bash
need_debian libjemalloc2 libtcmalloc-minimal4 heaptrack

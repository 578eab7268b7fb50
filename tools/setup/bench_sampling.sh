# shellcheck shell=bash
need_debian linux-perf libgoogle-perftools-dev sqlite3 libllvm14

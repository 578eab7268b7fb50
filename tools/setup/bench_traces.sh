# shellcheck shell=bash
need_debian python3

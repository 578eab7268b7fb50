# shellcheck shell=bash
need_debian sqlite3

# shellcheck shell=bash
need_debian libboost-context-dev libgc-dev

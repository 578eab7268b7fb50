# shellcheck shell=bash
need_debian openmpi-bin libopenmpi-dev

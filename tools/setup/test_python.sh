# shellcheck shell=bash
need_debian python3 libpython3-dev
need_conda python3.12 python=3.12
need_conda python3.13 'python=3.13=*_cp313'
need_conda python3.14 'python=3.14=*_cp314'
need_conda py-spy py-spy

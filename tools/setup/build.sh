# shellcheck shell=bash
need_debian g++ make dpkg-dev autoconf automake libtool zlib1g-dev rapidjson-dev libsqlite3-dev \
  libprotozero-dev libnuma-dev

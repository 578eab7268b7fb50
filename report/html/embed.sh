#!/usr/bin/env bash
# embed.sh STYLE MODULE...: prints the page's style and script as C++ constants.
# The modules are joined into one scope, so their top-level names must differ.
set -euo pipefail

printf 'constexpr std::string_view kPageStyle = R"asset('
cat "$1"
printf ')asset";\nconstexpr std::string_view kPageScript = R"asset('
sed -e '/^import .*;$/d' -e '/^import /,/;$/d' -e 's/^export //' "${@:2}"
printf ')asset";\n'

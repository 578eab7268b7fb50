#!/usr/bin/env python3
"""Finds types of one name that two files define in namespace prof.

Such types share their inline members at link time, which corrupts memory without a word from the
compiler or the linker.
"""

import collections
import re
import subprocess
import sys
from pathlib import Path

# The format puts only what is directly in a namespace at the start of a line.
TYPE = re.compile(r"(?m)^(?:class|struct|enum(?: class)?) (?:alignas\S+ )?(\w+)(?: [^;\n]*)? \{")
NESTED = re.compile(r"(?ms)^(?:inline )?namespace (?!prof )(\w*) ?\{$.*?^\}  // namespace ?\1$")


def main() -> int:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.h", "*.cc"]
    files_of = collections.defaultdict(set)
    for file in subprocess.check_output(listing, text=True).split("\0"):
        text = Path(file).read_text() if Path(file).is_file() else ""
        if "namespace prof {" in text:
            for name in TYPE.findall(NESTED.sub("", text)):
                files_of[name].add(file)
    checked = set(sys.argv[1:])
    clashes = [item for item in files_of.items() if len(item[1]) > 1 and item[1] & checked]
    for name, files in sorted(clashes):
        print(f"prof::{name} is defined in {' and '.join(sorted(files))}")
    return 1 if clashes else 0


if __name__ == "__main__":
    sys.exit(main())

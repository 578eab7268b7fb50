#!/usr/bin/env python3
"""Runs clang-tidy on the given files, with the flags that Bazel compiles them with.

Nearly all of clang-tidy's time goes into system headers, so the files of a folder are checked as
one translation unit, and a unit that passed is not checked again until its content changes.
"""

from __future__ import annotations

import concurrent.futures
import dataclasses
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
ENTRY_POINT = re.compile(r"\b(int main|BENCHMARK_MAIN|int LLVMFuzzerTestOneInput)\(")
PUBLIC_HEADERS = "api/include"
# Templates that nothing instantiates, which is most of the standard library, are left unparsed.
CXX_FLAGS = ["-fdelayed-template-parsing"]
WARNINGS = ["-Wall", "-Wextra", "-Wno-missing-field-initializers"]

Flags = tuple[str, ...]


@dataclasses.dataclass
class Unit:
    """Files that are checked together."""

    folder: str
    language: Flags
    files: list[str] = dataclasses.field(default_factory=list)
    search_path: dict[Flags, None] = dataclasses.field(default_factory=dict)

    def flags(self) -> list[str]:
        extra = [] if self.files[0].endswith(".c") else CXX_FLAGS
        paths = [word for pair in self.search_path for word in pair]
        return [*WARNINGS, *self.language, *extra, "-I", PUBLIC_HEADERS, *paths]


def bazel(*arguments: str) -> str:
    command = [str(ROOT / "tools/bazel.sh"), *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout


def package_of(file: str) -> str:
    folder = next(p for p in Path(file).parents if (ROOT / p / "BUILD.bazel").exists())
    return "//" + "/".join(folder.parts) + ":*"


def compile_commands(files: list[str]) -> dict[str, list[str]]:
    """Maps each source file to its compiler's arguments, and builds the generated headers."""
    targets = f"set({' '.join(sorted({package_of(file) for file in files}))})"
    used = f"deps({targets}) intersect //...:*"
    generated = bazel("query", rf'filter("\.(h|inc)$", kind("generated file", {used}))').split()
    if generated:
        bazel("build", *generated)
    query = f'mnemonic(CppCompile, kind("cc_", {targets}))'
    graph = json.loads(bazel("aquery", "--output=jsonproto", "--noinclude_artifacts", query))
    commands = (action["arguments"] for action in graph.get("actions", []))
    return {command[command.index("-c") + 1]: command for command in commands}


def split_flags(command: list[str], output_base: str) -> tuple[Flags, list[Flags]]:
    """Returns the flags that change the language, and those that name header folders."""
    language: list[str] = []
    search_path: list[Flags] = []
    for flag, value in zip(command, command[1:]):
        if flag.startswith("-I"):
            flag, value = "-I", flag[2:] or value
        if flag in ("-I", "-iquote", "-isystem"):
            if value.startswith("external/"):
                value = f"{output_base}/{value}"
            if not value.endswith(PUBLIC_HEADERS):
                search_path.append((flag, value))
        elif re.match(r"-(std=|D(?!_FORTIFY|__DATE|__TIME)|U(?!_FORTIFY)|m|fopenmp|Wno-)", flag):
            language.append(flag)
    return ("-Wno-unknown-warning-option", *language), search_path


def plan(files: list[str]) -> list[Unit]:
    commands = compile_commands(files)
    output_base = bazel("info", "output_base").strip()
    units: dict[tuple[str, Flags, str], Unit] = {}
    for file in sorted(files, key=lambda name: name.endswith((".h", ".hpp"))):
        folder = os.path.dirname(file)
        if file.endswith((".h", ".hpp")):
            if any(unit.folder == folder and unit.language for unit in units.values()):
                continue
            command, part = [], "headers"
        else:
            # What Bazel does not compile, such as a consumer's program, gets the plain flags.
            command = commands.get(file, [])
            alone = not command or file.endswith(".c") or ENTRY_POINT.search(text_of(file))
            part = file if alone else "tests" if file.endswith("_test.cc") else ""
        language, search_path = split_flags(command, output_base) if command else ((), [])
        unit = units.setdefault((folder, language, part), Unit(folder, language))
        unit.files.append(file)
        unit.search_path.update(dict.fromkeys(search_path))
    for unit in units.values():
        if not unit.language:
            unit.language = () if unit.files[0].endswith(".c") else ("-std=c++17",)
            unit.search_path = {("-iquote", "."): None}
            for folder in ("deps/include", "cuda/include", "cuda/cupti_include"):
                unit.search_path["-isystem", f"{output_base}/external/libprof_{folder}"] = None
    return list(units.values())


@functools.lru_cache(maxsize=None)
def text_of(file: str) -> str:
    return (ROOT / file).read_text(errors="replace")


def with_includes(files: list[str]) -> list[str]:
    """The files, and every header of this project that they reach."""
    found = list(files)
    for file in found:
        for name in INCLUDE.findall(text_of(file)):
            for folder in ("", PUBLIC_HEADERS, os.path.dirname(file)):
                path = os.path.normpath(os.path.join(folder, name))
                if path not in found and (ROOT / path).is_file():
                    found.append(path)
    return found


def check(unit: Unit, version: str, passed: Path) -> bool:
    portable_flags = [re.sub(r"^/.*/external/", "", flag) for flag in unit.flags()]
    inputs = [(file, text_of(file)) for file in with_includes([*unit.files, ".clang-tidy"])]
    stamp = passed / hashlib.sha256(repr((version, portable_flags, inputs)).encode()).hexdigest()
    if stamp.exists():
        return True
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as joined:
        joined.writelines(f'#include "{file}"\n' for file in unit.files)
        joined.flush()
        is_source = len(unit.files) == 1 and unit.files[0].endswith((".c", ".cc"))
        result = subprocess.run(
            [
                "clang-tidy",
                "--quiet",
                "--config-file=.clang-tidy",
                f"--header-filter=(^|/){unit.folder}/[^/]*$",
                unit.files[0] if is_source else joined.name,
                "--",
                *unit.flags(),
            ],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
    if result.returncode != 0:
        print(re.sub(r"^\d+ .* generated\.\n", "", result.stdout, flags=re.MULTILINE), flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    os.chdir(ROOT)
    passed = Path(os.environ["LIBPROF_CACHE"]) / "tidy"
    passed.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output(["clang-tidy", "--version"], text=True)
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: check(unit, version, passed), plan(sys.argv[1:])))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

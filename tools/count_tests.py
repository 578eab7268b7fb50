#!/usr/bin/env python3
"""count_tests.py EVENTS...: adds up the test cases in Bazel's --build_event_json_file logs."""

import collections
import json
import sys
import urllib.parse
from pathlib import Path
from typing import Any
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    if case.find("skipped") is not None or case.get("status") == "notrun":
        return "skipped"
    return "passed"


def count_cases(result: dict[str, Any]) -> collections.Counter[str]:
    counts: collections.Counter[str] = collections.Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            path = urllib.parse.unquote(urllib.parse.urlparse(output["uri"]).path)
            try:
                counts.update(map(outcome, ElementTree.parse(path).iter("testcase")))
            except (OSError, ElementTree.ParseError) as error:
                print(f"{path}: {error}", file=sys.stderr)
                counts["failed"] += 1
    # A program can fail after its last case, as when a sanitizer finds a leak.
    if result.get("status") != "PASSED":
        counts["failed"] = max(counts["failed"], 1)
    return counts


def main() -> int:
    last_attempts: dict[tuple[str, str], dict[str, Any]] = {}
    for log in sys.argv[1:]:
        for event in map(json.loads, Path(log).read_text().splitlines()):
            if "testResult" in event:
                last_attempts[log, event["id"]["testResult"]["label"]] = event["testResult"]
    total = sum(map(count_cases, last_attempts.values()), collections.Counter[str]())
    print(total["passed"], total["failed"], total["skipped"])
    return 0


if __name__ == "__main__":
    sys.exit(main())

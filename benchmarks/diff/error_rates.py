"""Measures how often `prof diff` cries wolf, and how often it catches a slowdown.

Records real runs of a workload in turn, plain and slowed, and compares sets of
them that are drawn at random. Load the machine as you see fit.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
from typing import Any

STAGES = ["parse", "solve", "render"]


def diff(prof: str, base: list[str], new: list[str]) -> Any:
    result = subprocess.run(
        [prof, "diff", "--json", *base, "--vs", *new], stdout=subprocess.PIPE, check=False
    )
    if result.returncode > 1:
        raise SystemExit("prof diff failed")
    return json.loads(result.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prof")
    parser.add_argument("workload")
    parser.add_argument("--pool", type=int, default=60, help="plain runs, and as many slowed")
    parser.add_argument("--runs", type=int, default=5, help="runs on each side")
    parser.add_argument("--comparisons", type=int, default=200, help="of each kind")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        pools: dict[str, list[str]] = {}
        for turn in range(options.pool):
            for stage in ("plain", STAGES[turn % len(STAGES)]):
                file = f"{folder}/{stage}{turn}.prof"
                command = [options.prof, "run", "-o", file, "--", options.workload, stage]
                subprocess.run(command, stderr=subprocess.DEVNULL, check=True)
                pools.setdefault(stage, []).append(file)
        load = os.getloadavg()[0]

        draw = random.Random(1).sample
        false_alarms = caught = 0
        rises = []
        for turn in range(options.comparisons):
            plain = draw(pools["plain"], 2 * options.runs)
            base = plain[: options.runs]
            like = diff(options.prof, base, plain[options.runs :])
            false_alarms += like["verdict"] in ("regression", "improvement")
            stage = STAGES[turn % len(STAGES)]
            slowed = diff(options.prof, base, draw(pools[stage], options.runs))
            caught += (
                slowed["verdict"] == "regression" and slowed["functions"][0]["function"] == stage
            )
            rises.append(slowed["total"]["percent"])

    print(f"{options.runs} runs a side, of {like['total']['base'] / 1e6:.0f} ms of CPU time each")
    print(f"load average {load:.1f} on {os.cpu_count()} cores")
    print(f"measured slowdown: {statistics.mean(rises):.1f}% +- {statistics.stdev(rises):.1f}")
    print(f"false alarms, either way: {false_alarms} of {options.comparisons}")
    print(f"caught, with the right function first: {caught} of {options.comparisons}")
    if false_alarms > 0.01 * options.comparisons or caught < 0.95 * options.comparisons:
        raise SystemExit("missed: at most 1% false alarms, and at least 95% caught")


if __name__ == "__main__":
    main()

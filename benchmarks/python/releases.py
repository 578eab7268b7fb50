"""Prints the CPU nanoseconds of one call that releases the GIL. The argument names the call."""

import os
import sys
import time
from collections.abc import Callable

NULL = os.open(os.devnull, os.O_WRONLY)
CALLS: dict[str, tuple[Callable[..., object], tuple[object, ...]]] = {
    "stat": (os.stat, ("/",)),
    # Next to nothing but the release and the cheapest of system calls.
    "write": (os.write, (NULL, b"x")),
}


def measure(call: Callable[..., object], arguments: tuple[object, ...]) -> float:
    count = 10_000
    start = time.thread_time_ns()
    for _ in range(count):
        call(*arguments)
    return (time.thread_time_ns() - start) / count


print(sorted(measure(*CALLS[sys.argv[1]]) for _ in range(31))[15])

"""Makes calls that release the GIL, for each byte of input. The argument names the call."""

import os
import sys
from collections.abc import Callable

NULL = os.open(os.devnull, os.O_WRONLY)
CALLS: dict[str, tuple[Callable[..., object], tuple[object, ...]]] = {
    "stat": (os.stat, ("/",)),
    # Next to nothing but the release and the cheapest of system calls.
    "write": (os.write, (NULL, b"x")),
}


def repeat(call: Callable[..., object], arguments: tuple[object, ...]) -> None:
    while os.read(0, 1):
        for _ in range(3000):
            call(*arguments)


repeat(*CALLS[sys.argv[1]])

"""PyTorch's share of check.sh. Each mode prints nanoseconds.

known     the GPU time of some kernels, by PyTorch's own events
cost      one launch, in the fastest batch
profiled  the same under PyTorch's profiler, with stacks
"""

import importlib
import sys
import time
from typing import Any

torch: Any = importlib.import_module("torch")

BATCH = 500  # Fewer launches than fill the queue.
SPIN_CYCLES = 50_000_000


def spin_kernels() -> int:
    torch.cuda._sleep(1)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(10):
        torch.cuda._sleep(SPIN_CYCLES)
    end.record()
    end.synchronize()
    return int(start.elapsed_time(end) * 1e6)


def launch_cost() -> int:
    tensor = torch.zeros(1, device="cuda")
    batches = []
    for _ in range(20):
        start = time.perf_counter_ns()
        for _ in range(BATCH):
            tensor.add_(1)
        batches.append(time.perf_counter_ns() - start)
        torch.cuda.synchronize()
    return min(batches) // BATCH


def profiled_launch_cost() -> int:
    with torch.profiler.profile(with_stack=True):
        return launch_cost()


if __name__ == "__main__":
    modes = {"known": spin_kernels, "cost": launch_cost, "profiled": profiled_launch_cost}
    print(modes[sys.argv[1]]())

"""Keeps a GPU idle from one line of Python."""

import ctypes

cuda = ctypes.CDLL("libcudart.so.13")


def prepare() -> int:
    return sum(range(2_000_000))  # The planted fault.


def main() -> None:
    memory = ctypes.c_void_p()
    size = ctypes.c_size_t(1 << 20)
    assert cuda.cudaMalloc(ctypes.byref(memory), size) == 0
    for _ in range(10):
        prepare()
        assert cuda.cudaMemsetAsync(memory, 0, size, None) == 0
        assert cuda.cudaDeviceSynchronize() == 0


main()

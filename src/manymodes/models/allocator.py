"""Keeps freed activations in the process for the next pass, as torch's CUDA allocator does on a GPU."""

import ctypes
import platform

# From glibc's malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
LARGEST_MMAP_THRESHOLD, NEVER = 32 * 2**20, -1


def keep_freed_memory() -> None:
    """glibc otherwise returns them to the kernel, and faulting them back in costs a fifth of a CPU pass."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, LARGEST_MMAP_THRESHOLD)
        mallopt(M_TRIM_THRESHOLD, NEVER)

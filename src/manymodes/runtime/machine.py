"""What this machine offers a run: a GPU that torch can use, a compiler, host memory and disk."""

import os
import shutil
import subprocess
import sysconfig
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import torch

GB = 2**30
LEAST_DRIVER = {"12": 525, "13": 580}
"""By CUDA's major version."""
DRIVER_MISMATCH = 18  # The exit code of nvidia-smi.
OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


class Files(NamedTuple):
    what: str
    folder: Path
    size: float


def driver_version() -> str | None:
    """None without an NVIDIA GPU. It is asked of the driver, because torch hides a GPU that it cannot use."""
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    with suppress(OSError, subprocess.TimeoutExpired):
        reply = subprocess.run(query, capture_output=True, text=True, timeout=30)
        if reply.returncode in (0, DRIVER_MISMATCH):
            return reply.stdout.strip().partition("\n")[0] or None
    return None


def gpu_fault() -> str | None:
    """Why a run would miss this machine's GPU, or fail on it, with the remedy."""
    if torch.cuda.is_available():
        return _age_fault() or _compiler_fault()
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not (driver := driver_version()):
        return None
    cuda, major = torch.version.cuda, driver.partition(".")[0]
    if not cuda:
        cause = "this build of torch has no CUDA. Install a CUDA build"
    elif not major.isdigit():
        cause = f"nvidia-smi says {driver!r}. Restart the machine, as is needed after a driver update"
    elif int(major) < (least := LEAST_DRIVER.get(cuda.partition(".")[0], 0)):
        cause = (
            f"it is built for CUDA {cuda}, which needs driver {least} or later, and this is {driver}. "
            "Update the driver, or install builds of torch and vLLM for an earlier CUDA"
        )
    else:
        cause = "CUDA does not start. `python -c 'import torch; torch.cuda.init()'` says why"
    return f"torch cannot use this machine's GPU: {cause}. To run on the CPU, set CUDA_VISIBLE_DEVICES=-1"


def _age_fault() -> str | None:
    built = torch.cuda.get_arch_list() if torch.version.cuda else []
    oldest = min((int(name.partition("_")[2].rstrip("af")) for name in built), default=0)
    major, minor = torch.cuda.get_device_capability()
    if 10 * major + minor >= oldest:
        return None
    return (
        f"this GPU has compute capability {major}.{minor}, and this build of torch needs {oldest / 10}. "
        "Install a build for an earlier CUDA"
    )


def compiler() -> str | None:
    """The one that Triton would take."""
    names = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    return next(filter(None, map(shutil.which, names)), None)


def _compiler_fault() -> str | None:
    need = "GPU kernels are compiled at their first use, which needs"
    if not compiler():
        return f"{need} a C compiler. Install gcc (apt install build-essential), or name one in CC"
    if not (header := Path(sysconfig.get_path("include", "posix_prefix"), "Python.h")).is_file():
        package = f"python{sysconfig.get_python_version()}-dev"
        return f"{need} {header}. Install Python's headers (apt install {package})"
    return None


def host_bytes() -> int:
    """A container or a Slurm job is killed at its cgroup's limit, however much the machine has."""
    limits = [psutil.virtual_memory().total]
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"  # Versions 1 and 2.
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):  # No limit is no file, or the word "max".
                limits.append(int((CGROUPS / controller / folder / name).read_text()))
    return min(limits)


def free_bytes(path: Path) -> int:
    return shutil.disk_usage(_existing(path)).free


def disk_fault(wanted: Iterable[Files]) -> str | None:
    """Folders on one disk share its free space."""
    by_disk = defaultdict(list)
    for files in wanted:
        by_disk[_existing(files.folder).stat().st_dev].append(files)
    for together in by_disk.values():
        if sum(each.size for each in together) > (free := free_bytes(together[0].folder)):
            listed = ", ".join(
                f"{size / GB:.1f} GB for {what} in {folder}" for what, folder, size in together
            )
            return f"the disk has {free / GB:.1f} GB free, and must take {listed}"
    return None


def _existing(path: Path) -> Path:
    return next(each for each in (path.resolve(), *path.resolve().parents) if each.exists())

"""Builds and calls the C, C++, Rust and CUDA halves of the benchmark, so that no Python is in their timings."""

import ctypes
import enum
import os
import shutil
import statistics
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy.typing as npt
from harness import ROOT, WARM_UP, Settings

SOURCES = ROOT / "benches/c"
BUILD = ROOT / "target/bench"
MAX_ARRAYS = 8


class Mode(enum.IntEnum):
    """See job.h."""

    ROUND_TRIP = 0
    PINNED = 1
    REGISTERED = 2
    HANDLE = 3
    RESIDENT = 4
    REPLAYED = 5
    WRITE = 6
    READ = 7
    SUM = 8
    MAP = 9


@dataclass(frozen=True)
class Job:
    """A kernel from wgsl/ and kernels.cuh, with its arrays in binding order."""

    kernel: str
    groups: tuple[int, int]
    arrays: Sequence[npt.NDArray[Any]]
    # For each array: "r", "w" or "rw". CUDA copies only what it must.
    access: Sequence[str]
    # WGSL to run in place of the kernel's file.
    source: str | None = None


class Timer(Protocol):
    """A Runner, or its like in Python."""

    def median_us(self, job: Job, mode: Mode, repeats: int, launches: int = 1) -> float: ...


class _Job(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("wgsl", ctypes.c_char_p),
        ("groups", ctypes.c_uint32 * 2),
        ("count", ctypes.c_int),
        ("data", ctypes.c_void_p * MAX_ARRAYS),
        ("size", ctypes.c_size_t * MAX_ARRAYS),
        ("is_read", ctypes.c_bool * MAX_ARRAYS),
        ("is_written", ctypes.c_bool * MAX_ARRAYS),
    )


def wgsl(kernel: str) -> str:
    return (ROOT / f"benches/wgsl/{kernel}.wgsl").read_text()


def _named_or_built(variable: str, target: Sequence[str], output: str) -> Path:
    """The file that an environment variable names, or else a fresh build as it is shipped."""
    if named := os.environ.get(variable):
        return Path(named).resolve()
    if not shutil.which("cargo"):
        raise SystemExit(f"there is no cargo: set {variable} to a copy of target/dist/{output}")
    subprocess.run(["cargo", "rustc", *target, "--crate-type", "cdylib", "--profile", "dist"], cwd=ROOT, check=True)
    return ROOT / "target/dist" / output


@cache
def library() -> Path:
    return _named_or_built("EMCOMPUTE_LIBRARY", ["--lib"], "libemcompute.so")


def build(output: str, command: Sequence[str | Path]) -> Path:
    """Runs a compiler, unless the output is newer than every source."""
    path = BUILD / output
    newest = max(source.stat().st_mtime for source in [*SOURCES.iterdir(), *(ROOT / "include").rglob("*"), library()])
    if not path.exists() or path.stat().st_mtime < newest:
        BUILD.mkdir(parents=True, exist_ok=True)
        subprocess.run([*command, "-o", path], check=True)
    return path


def build_c(output: str, source: Path, *flags: str) -> Path:
    """Compiles a C or C++ file against the library."""
    compiler = ["c++", "-std=c++17"] if source.suffix == ".cpp" else ["cc"]
    strict = ["-O2", "-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'include'}"]
    return build(output, [*compiler, *strict, source, "-Wl,--as-needed", library(), *flags])


class Runner:
    """One implementation of job.h."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.exports = ctypes.CDLL(str(path))
        self.exports.run_job.restype = ctypes.c_char_p

    def times_us(self, job: Job, mode: Mode, runs: int, launches: int = 1) -> list[float]:
        packed = _Job(job.kernel.encode(), (job.source or wgsl(job.kernel)).encode(), job.groups, len(job.arrays))
        for position, (array, access) in enumerate(zip(job.arrays, job.access, strict=True)):
            packed.data[position], packed.size[position] = array.ctypes.data, array.nbytes
            packed.is_read[position], packed.is_written[position] = "r" in access, "w" in access
        times = (ctypes.c_double * runs)()
        if failure := self.exports.run_job(ctypes.byref(packed), int(mode), launches, len(times), times):
            raise SystemExit(f"{job.kernel} failed in {self.path.name}: {failure.decode()}")
        return list(times)

    def median_us(self, job: Job, mode: Mode, repeats: int, launches: int = 1) -> float:
        """The time per launch. Runs the kernel (WARM_UP + repeats) * launches times on the job's arrays."""
        return statistics.median(self.times_us(job, mode, WARM_UP + repeats, launches)[WARM_UP:]) / launches


@cache
def ours() -> Runner:
    return Runner(build_c("ours.so", SOURCES / "ours.c", "-shared", "-fPIC"))


@cache
def cpp() -> Runner:
    return Runner(build_c("ours_cpp.so", SOURCES / "ours.cpp", "-shared", "-fPIC"))


@cache
def rust() -> Runner:
    """It holds a copy of the library of its own."""
    return Runner(_named_or_built("EMCOMPUTE_BENCH_RUST", ["--example", "bench"], "examples/libbench.so"))


@cache
def cuda(settings: Settings) -> Runner | None:
    if not settings.peers or not shutil.which("nvcc"):
        return None
    return Runner(build("cuda.so", ["nvcc", "-O3", "-arch=native", "-shared", "-Xcompiler=-fPIC", SOURCES / "cuda.cu"]))


def device_name() -> str:
    ours().exports.device_name.restype = ctypes.c_char_p
    return str(ours().exports.device_name().decode())


def has_f64() -> bool:
    return bool(ours().exports.has_f64())

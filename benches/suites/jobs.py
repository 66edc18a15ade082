"""A job that hashes lines, beside each of its stages alone."""

import ctypes
import hashlib

import native
import numpy as np
from harness import GIB, MIB, ROOT, Settings, check, size_name, table

REPEATS = 3
CHECKED_LINES = 20_000


class _Lines(ctypes.Structure):
    _fields_ = (
        ("wgsl", ctypes.c_char_p),
        ("text", ctypes.c_void_p),
        ("starts", ctypes.c_void_p),
        ("sizes", ctypes.c_void_p),
        ("count", ctypes.c_size_t),
        ("digests", ctypes.c_void_p),
    )


def measure(exports: ctypes.CDLL, total: int, mean_length: int) -> list[float]:
    """The medians of the fields of `struct times`, after one run to warm up."""
    rng = np.random.default_rng(8)
    sizes = rng.integers(0, 2 * mean_length, total // mean_length, np.uint64)
    starts = np.concatenate([np.zeros(1, np.uint64), sizes.cumsum()])
    # The period is odd, so that batches differ.
    text = np.resize(rng.integers(0, 256, MIB + 1, np.uint8), int(starts[-1]))
    digests, by_stages = np.ones((2, len(sizes), 32), np.uint8)
    wgsl = (ROOT / "examples/sha256_lines/sha256.wgsl").read_bytes()
    lines = _Lines(wgsl, text.ctypes.data, starts.ctypes.data, sizes.ctypes.data, len(sizes), digests.ctypes.data)
    runs = []
    for _ in range(1 + REPEATS):
        digests.fill(0)
        times = (ctypes.c_double * 6)()
        if failure := exports.time_job(ctypes.byref(lines), ctypes.c_void_p(by_stages.ctypes.data), times):
            raise SystemExit(f"the job failed: {failure.decode()}")
        check(np.array_equal(digests, by_stages), "the job's digests, against those of single launches")
        runs.append(list(times))
    for line in np.linspace(0, len(sizes) - 1, CHECKED_LINES, dtype=np.int64):
        expected = hashlib.sha256(text[starts[line] : starts[line + 1]].data).digest()
        check(digests[line].tobytes() == expected, f"the digest of line {line}, against hashlib")
    return [float(median) for median in np.median(runs[1:], axis=0)]


def run(settings: Settings) -> None:
    exports = ctypes.CDLL(str(native.build_c("batched.so", native.SOURCES / "batched.c", "-shared", "-fPIC")))
    exports.time_job.restype = ctypes.c_char_p
    total = 8 * MIB if settings.quick else GIB
    lengths = [100, 1000, 10_000]
    columns = []
    for length in lengths:
        *seconds, _ = measure(exports, total, length)
        job, callbacks, encode, device, decode = (1000 * time for time in seconds)
        # Callbacks share the calling thread, so together they are one stage.
        slowest = max(encode + decode, device)
        rate = f"{total / job / 1e6:.2f} GB/s"
        columns.append([job, callbacks, encode, decode, encode + decode, device, f"{job / slowest:.2f}", rate])
    names = [
        "the whole job",
        "of which in the callbacks",
        "encode alone",
        "decode alone",
        "both callbacks alone",
        "transfers and kernel alone",
        "job over its slowest stage (callbacks or device)",
        "rate",
    ]
    table(
        f"Job: SHA-256 of the lines of {size_name(total)} (ms)",
        ["mean line", *(f"{length:,} B" for length in lengths)],
        [[name, *row] for name, row in zip(names, zip(*columns, strict=True), strict=True)],
    )

"""Batched jobs over several devices, with a CPU fallback."""

from collections.abc import Iterable, Iterator, ValuesView
from contextlib import contextmanager, suppress
from typing import Any, Literal

import numpy as np

from ._device import Device, DeviceLike, get_device
from ._errors import ArgumentError, Error, OutOfRangeError
from ._ffi import CData, c_string, choose, descriptor, ffi, lib, unsigned
from ._host import HostArray
from ._job_callbacks import Callbacks, Cpu, Decode, Encode, Progress
from ._job_report import BatchReport, JobReport, read_report
from ._status import check

_MODES = {
    "auto": lib.EMC_JOB_MODE_AUTO,
    "prefer_gpu": lib.EMC_JOB_MODE_PREFER_GPU,
    "gpu_only": lib.EMC_JOB_MODE_GPU_ONLY,
    "cpu_only": lib.EMC_JOB_MODE_CPU_ONLY,
}


def _as_sizes(item_sizes: Any) -> HostArray:
    # NumPy would take these for one object each.
    is_lazy = isinstance(item_sizes, (Iterator, ValuesView))
    try:
        sizes = np.asarray(list(item_sizes) if is_lazy else item_sizes)
    except ValueError as error:
        raise ArgumentError(f"`item_sizes` must hold one integer for each item: {error}") from None
    if sizes.ndim != 1 or (sizes.size and sizes.dtype.kind not in "iu"):
        raise ArgumentError(
            f"`item_sizes` must hold one integer for each item, not {sizes.dtype} of shape {sizes.shape}"
        )
    # A broadcast size stands for any number of items, and takes no memory.
    distinct = sizes[:1] if sizes.strides == (0,) else sizes
    if sizes.dtype.kind == "i" and distinct.size and distinct.min() < 0:
        raise ArgumentError(f"item {distinct.argmin()} has a size of {distinct.min()} bytes")
    return sizes


def _size_fields(sizes: HostArray) -> dict[str, object]:
    if sizes.size and sizes.strides == (0,):
        return {"item_count": sizes.size, "item_size": max(int(sizes[0]), 1)}
    words = np.require(sizes.view(np.uint64) if sizes.dtype == np.int64 else sizes, np.uint64, ["C", "A"])
    return {"item_count": sizes.size, "item_sizes": ffi.from_buffer("uint64_t[]", words)}


def _as_span(span: object, count: int) -> CData:
    if not isinstance(span, (slice, range)) or span.step not in (None, 1):
        raise ArgumentError(f"`span` must be a slice or a range of consecutive items, not {span!r}")
    ends = (0 if span.start is None else span.start, count if span.stop is None else span.stop)
    if any(isinstance(end, (int, np.integer)) and end < 0 for end in ends):
        raise OutOfRangeError(f"`span` is {span!r}; its ends count from the first item, and cannot be negative")
    return ffi.new("emc_span *", [unsigned(end, "an end of `span`") for end in ends])


def _bytes(value: int | None, name: str) -> int:
    if value == 0:
        raise ArgumentError(f"`{name}` is 0; pass None for the default")
    return 0 if value is None else unsigned(value, f"`{name}`")


@contextmanager
def _reporting(progress: Progress | bool | None, label: str, total: int) -> Iterator[Progress | None]:
    if progress is not True:
        yield progress or None
        return
    try:
        from tqdm.auto import tqdm
    except ImportError:
        raise ArgumentError("`progress=True` needs tqdm: pip install tqdm") from None
    with tqdm(total=total, desc=label or None, unit="item", unit_scale=True) as bar:

        def advance(batch: BatchReport) -> None:
            bar.update(batch.span.stop - batch.span.start)

        yield advance


def run_job(
    item_sizes: Iterable[int] | HostArray,
    encode: Encode,
    decode: Decode,
    cpu: Cpu | None = None,
    mode: Literal["auto", "prefer_gpu", "gpu_only", "cpu_only"] = "auto",
    budget: int | None = None,
    *,
    label: str = "",
    devices: Iterable[DeviceLike] | None = None,
    progress: Progress | bool | None = None,
    span: slice | range | None = None,
    batch_bytes: int | None = None,
    min_gpu_bytes: int | None = None,
) -> JobReport:
    """Runs work that does not fit at once, in batches that are cut by the items' sizes in bytes.

    `encode(span)` returns `kernel.bind(...)` for a slice of the items. It runs ahead, and again for a batch that has
    to be halved or moved. `decode(span, outputs)` gets new arrays by name: each `Output`, and each array that the
    kernel updates. `cpu(span)` returns such a dict for `decode`, or stores its results itself and returns None.
    Results arrive once each and in order, and every callback runs on this thread.

    `budget` bounds the bytes that batches hold at once. `devices` share the job, whichever device the kernel was made
    on. `progress` is True for a tqdm bar, or takes each `BatchReport` and returns True to cancel. An exception that
    ends the job, a callback's too, has a `job_report` whose `left` can be passed as `span` to go on.
    """
    c_mode = choose(_MODES, mode, "`mode`")
    optional = {"cpu": cpu, "progress": None if isinstance(progress, bool) else progress}
    for name, callback in {"encode": encode, "decode": decode, **optional}.items():
        if not callable(callback) and not (callback is None and name in optional):
            raise ArgumentError(f"`{name}` must be a function, not {type(callback).__name__}")
    team = [] if devices is None or mode == "cpu_only" else _as_team(devices)
    sizes = _as_sizes(item_sizes)
    c_span = _as_span(slice(None) if span is None else span, sizes.size)
    # The descriptor keeps none of these alive.
    fields = {
        **_size_fields(sizes),
        "label": c_string(label, "`label`"),
        "mode": c_mode,
        "budget": _bytes(budget, "budget"),
        "devices": ffi.new("emc_device[]", [device._handle for device in team]),
        "device_count": len(team),
        "span": c_span,
        "batch_bytes": _bytes(batch_bytes, "batch_bytes"),
        # To C zero means the default, and no job has fewer bytes than 1.
        "min_gpu_bytes": _bytes(1 if min_gpu_bytes == 0 else min_gpu_bytes, "min_gpu_bytes"),
    }
    with _reporting(progress, label, c_span.end - c_span.start) as on_progress:
        callbacks = Callbacks(encode, decode, cpu, on_progress)
        return _run(label, {**fields, **callbacks.for_c()}, callbacks.raised)


def _as_team(devices: Iterable[DeviceLike]) -> list[Device]:
    team = [get_device(device) for device in devices] if isinstance(devices, Iterable) else []
    if not team:
        raise ArgumentError(f"`devices` must be a list of at least one device, or None, not {devices!r}")
    return team


def _run(label: str, fields: dict[str, object], raised: list[BaseException]) -> JobReport:
    handle = ffi.new("emc_job_report *")
    try:
        try:
            check(lib.emc_job_run(descriptor("emc_job_desc", **fields), handle))
        except Error:
            # The library's error then only says that a callback has failed.
            if not raised:
                raise
        if raised:
            raise raised.pop(0)
        return read_report(label, handle[0])
    except BaseException as error:
        # The exception may be of a class that takes no attributes.
        with suppress(AttributeError):
            if handle.id:
                error.job_report = read_report(label, handle[0])  # type: ignore[attr-defined]
        raise
    finally:
        lib.emc_job_report_destroy(handle[0])

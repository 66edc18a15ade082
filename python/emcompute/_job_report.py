"""What a job did."""

from dataclasses import dataclass, field

from ._ffi import CData, enum_name, from_c_string, lib
from ._status import describe


@dataclass(frozen=True)
class BatchReport:
    """One finished batch. `device` is a position among the job's devices, or None for the CPU. Times are in seconds.

    `reason` is "device_free", "halved", "device_lost", "device_unfit", "no_device", "small_job" or "cpu_only". `run`
    is the time in `cpu`, or on the device: transfers, the kernel, and waiting behind other work.
    """

    span: slice
    device: int | None
    device_name: str
    reason: str
    bytes: int
    started: float
    encode: float
    run: float
    decode: float


@dataclass(frozen=True)
class JobReport:
    """The items that are done and left, and their batches in order. `device_errors` says why devices were not used."""

    label: str
    done: slice
    left: slice
    batches: tuple[BatchReport, ...] = field(repr=False)
    device_errors: tuple[str, ...]
    elapsed: float


def read_span(span: CData) -> slice:
    return slice(span.start, span.end)


def read_batch(info: CData) -> BatchReport:
    return BatchReport(
        read_span(info.span),
        None if info.device < 0 else info.device,
        from_c_string(info.device_name),
        enum_name("emc_batch_reason", info.reason),
        info.bytes,
        info.started,
        info.encode,
        info.run,
        info.decode,
    )


def read_report(label: str, handle: CData) -> JobReport:
    info = describe("emc_job_info", lib.emc_job_report_get_info, handle)
    batches = (describe("emc_batch_info", lib.emc_job_report_get_batch, handle, at) for at in range(info.batch_count))
    errors = tuple(from_c_string(info.device_errors).splitlines())
    done, left = read_span(info.done), read_span(info.left)
    return JobReport(label, done, left, tuple(map(read_batch, batches)), errors, info.elapsed)

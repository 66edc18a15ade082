"""`python -m emcompute check`: tests the default device, and prints a form to paste into a bug report."""

import os
import platform
import time

import numpy as np

from . import Device, DeviceInfo, Error, __version__, devices, get_device
from ._check_parts import PARTS


def print_field(name: str, value: str, end: str = "\n") -> None:
    print(f"{name:<11} {value}", end=end, flush=True)


def print_system() -> None:
    python = f"{platform.python_implementation()} {platform.python_version()}"
    print_field("emcompute", f"{__version__}, from {python} with NumPy {np.__version__}")
    print_field("system", f"{platform.platform()}, {os.cpu_count()} cores")
    for name, value in sorted(os.environ.items()):
        if name.startswith("EMCOMPUTE_"):
            print_field("setting", f"{name}={value}")


def print_device(name: str, info: DeviceInfo) -> None:
    print_field(name, f"{info}; driver: {info.driver}")


def print_devices(tested: Device) -> None:
    for listed in devices():
        print_device(f"device {listed.index}", listed)
    info = tested.info
    print_device("tested", info)
    print_field("features", ", ".join(sorted(info.features)) or "none")
    limits = info.limits
    print_field(
        "limits",
        f"{limits.storage_bindings} storage bindings of {limits.storage_binding_bytes >> 20} MiB, "
        f"workgroups of {limits.workgroup_invocations} invocations and {limits.workgroup_bytes >> 10} KiB",
    )


def passes(name: str, device: Device) -> bool:
    # If a driver crashes or hangs, the last line says where.
    print_field(name, "", end="")
    start = time.perf_counter()
    try:
        note = PARTS[name](device)
    except Exception as error:
        print(f"FAILED {type(error).__name__}: {error}")
        return False
    print(f"ok {time.perf_counter() - start:5.1f} s  {note or ''}".rstrip())
    return True


def check_device() -> bool:
    """Prints the form, and tells whether every part passed."""
    print_system()
    device = get_device()
    try:
        print_devices(device)
    except Error as error:
        print_field("device", f"FAILED {error}")
        return False
    print()
    passed = sum(passes(name, device) for name in PARTS)
    print(f"\n{passed} of {len(PARTS)} parts passed")
    return passed == len(PARTS)

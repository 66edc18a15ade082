"""`python -m emcompute` lists the devices, and `python -m emcompute check` tests one."""

import argparse
import sys

from . import Error, __version__, devices, get_device
from ._check import check_device


def list_devices() -> bool:
    try:
        for device in devices():
            print(f"{device.index}: {device}")
            print(f"   driver: {device.driver}")
            print(f"   features: {', '.join(sorted(device.features)) or 'none'}")
            print(f"   largest storage binding: {device.limits.storage_binding_bytes >> 20} MiB")
        # With no device, this raises an error that says what to install.
        print(f"default: {get_device().info}")
    except Error as error:
        print(f"emcompute: {error}", file=sys.stderr)
        return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m emcompute", description="Lists the devices that can run kernels.")
    parser.add_argument("--version", action="version", version=f"emcompute {__version__}")
    parser.set_defaults(run=list_devices)
    summary = "test the default device against the CPU, for a bug report; EMCOMPUTE_DEVICE picks another"
    parser.add_subparsers().add_parser("check", help=summary, description=summary).set_defaults(run=check_device)
    return 0 if parser.parse_args().run() else 1


if __name__ == "__main__":
    sys.exit(main())

"""`python -m emcompute` lists the devices."""

import argparse
import sys

from . import Error, __version__, devices, get_device


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m emcompute", description="Lists the devices that can run kernels.")
    parser.add_argument("--version", action="version", version=f"emcompute {__version__}")
    parser.parse_args()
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
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

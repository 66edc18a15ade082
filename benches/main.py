"""Times emcompute beside CUDA C, CuPy, PyTorch and wgpu-py, whichever are present. Every result is checked."""

import argparse
import importlib
from pathlib import Path

import harness
import native


def main() -> None:
    suites = sorted(path.stem for path in (harness.ROOT / "benches/suites").glob("[a-z]*.py"))
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(suites)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="small sizes, as a software device needs")
    parser.add_argument("--no-peers", action="store_true", help="time emcompute alone")
    parser.add_argument("--out", type=Path, default=harness.ROOT / "target/bench", help="where plots are written")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(suites):
        parser.error(f"there is no suite {', '.join(unknown)}; there are {', '.join(suites)}")
    settings = harness.Settings(quick=options.quick, peers=not options.no_peers, out=options.out)
    print(f"device: {native.device_name()}")
    for name in options.suites or suites:
        importlib.import_module(f"suites.{name}").run(settings)


if __name__ == "__main__":
    main()

"""Prints the SHA-256 of every line of a file, after checking each against hashlib.

python python/examples/sha256_lines.py FILE
"""

import codecs
import hashlib
import sys
from pathlib import Path

import numpy as np

import emcompute as emc

WGSL = Path(__file__).parents[2] / "examples/sha256_lines/sha256.wgsl"


def hash_lines(lines: list[bytes]) -> tuple[list[bytes], emc.JobReport]:
    sizes = np.array([len(line) for line in lines], np.int64)
    digests: list[bytes] = []

    def encode(span: slice) -> emc.BoundKernel:
        ends = sizes[span].cumsum()
        spans = np.column_stack([ends - sizes[span], ends]).astype(np.uint32)
        # Made here, the kernel is still compiled only once, and a machine with no device gets to `cpu`.
        kernel = emc.Kernel(WGSL)
        return kernel.bind(len(spans), text=b"".join(lines[span]), spans=spans, digests=emc.Output(len(spans)))

    def decode(_span: slice, outputs: dict[str, np.ndarray]) -> None:
        digests.extend(row.tobytes() for row in outputs["digests"])

    def cpu(span: slice) -> None:
        digests.extend(hashlib.sha256(line).digest() for line in lines[span])

    return digests, emc.run_job(sizes, encode, decode, cpu, mode="prefer_gpu", label="SHA-256")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: sha256_lines.py FILE")
    try:
        lines = Path(sys.argv[1]).read_bytes().removeprefix(codecs.BOM_UTF8).splitlines()
        digests, report = hash_lines(lines)
    except (OSError, emc.Error) as error:
        sys.exit(str(error))
    if digests != [hashlib.sha256(line).digest() for line in lines]:
        sys.exit("the digests differ from those of hashlib")
    sys.stdout.writelines(f"{digest.hex()}\n" for digest in digests)
    places = ", ".join(sorted({batch.device_name for batch in report.batches})) or "nothing"
    print(f"{len(lines)} lines in {len(report.batches)} batches on {places}", file=sys.stderr)


if __name__ == "__main__":
    main()

"""Maps a kernel over a dask.array on a local cluster, with one device for each worker. Needs emcompute[dask]."""

# Much of Dask has no annotations.
# mypy: allow-untyped-calls

import os
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, WorkerPlugin
from numpy.typing import NDArray

import emcompute as emc

SOURCE = """
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] = 1.0 / (1.0 + exp(-x[id.x])); }
"""


def distinct_devices() -> list[emc.DeviceInfo]:
    """Each GPU once, though several backends may reach it. Software devices count only if there is no GPU."""
    best = emc.get_device().info
    return [info for info in emc.devices() if (info.backend, info.software) == (best.backend, best.software)]


class OneDeviceEach(WorkerPlugin):
    """Sets each worker's default device. It runs again in a worker that is restarted."""

    def __init__(self, devices: list[emc.DeviceInfo]) -> None:
        self.devices = devices

    def setup(self, worker: Any) -> None:
        # A LocalCluster names its workers 0, 1, 2 and so on.
        os.environ["EMCOMPUTE_DEVICE"] = str(self.devices[worker.name % len(self.devices)].index)


def run_block(kernel: emc.Kernel, x: NDArray[np.float32]) -> NDArray[np.float32]:
    # Dask may use a block again, so the result goes to a new array.
    y = np.empty(x.shape, np.float32)
    kernel(x.size, x=x, y=emc.OutputOnly(y))
    return y


def sigmoid(x: Any) -> Any:
    """The kernel travels as its source, and each worker compiles it once."""
    return x.map_blocks(partial(run_block, emc.Kernel(SOURCE)), meta=np.empty((0,) * x.ndim, np.float32))


def local_cluster(workers: int) -> Any:
    return LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def main() -> None:
    devices = distinct_devices()
    with local_cluster(len(devices)) as cluster, Client(cluster) as client:
        client.register_plugin(OneDeviceEach(devices))
        x = da.random.default_rng(0).standard_normal((2048, 2048), dtype=np.float32, chunks=512)
        error = abs(sigmoid(x) - 1 / (1 + np.exp(-x))).max().compute()
    if not error < 1e-5:
        raise SystemExit(f"the result is off by {error}")
    print(f"{x.npartitions} blocks on {', '.join(map(str, devices))}: within {error:.1e} of NumPy")


if __name__ == "__main__":
    main()

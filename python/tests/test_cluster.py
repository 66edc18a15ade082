"""Kernels in other processes."""

import multiprocessing
import pickle
import runpy
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from kernels import STEP

import emcompute as emc

EXAMPLE = Path(__file__).parents[1] / "examples/dask_map.py"


def stepped(kernel, start):
    x = np.arange(start, start + 3, dtype="u4")
    kernel(3, x=x)
    return x.tolist()


def test_spawned_processes():
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        results = pool.map(partial(stepped, emc.Kernel(STEP)), range(6), chunksize=1)
    assert results == [[3 * (start + at) + 1 for at in range(3)] for start in range(6)]


def test_unpickled_kernels_share_one_device():
    with emc.Device(save_memory=True) as device:
        pickled = pickle.dumps(emc.Kernel(STEP, device=device))
    first, second = pickle.loads(pickled), pickle.loads(pickled)
    assert first.device is second.device is not emc.get_device()
    first.close()
    assert stepped(second, 0) == [1, 4, 7]


def test_passing_a_kernel_on_needs_no_device(run_python):
    script = f"""
        import pickle
        kernel = pickle.loads({pickle.dumps(emc.Kernel(STEP))})
        print(pickle.loads(pickle.dumps(kernel)))"""
    assert "main" in run_python(script, EMCOMPUTE_DEVICE="no such device").stdout


def test_dask_survives_a_killed_worker(rng, tmp_path):
    distributed, da, psutil = map(pytest.importorskip, ["distributed", "dask.array", "psutil"])
    example, gate = runpy.run_path(str(EXAMPLE)), tmp_path / "open"
    data = rng.standard_normal((64, 1000), dtype="f4")

    def hold_back_the_second_half(block, block_id):
        while block_id[0] >= 8 and not gate.exists():
            time.sleep(0.01)
        return block

    with example["local_cluster"](2) as cluster, distributed.Client(cluster) as client:
        client.register_plugin(example["OneDeviceEach"](example["distinct_devices"]()))
        x = da.from_array(data, chunks=(4, 1000)).map_blocks(hold_back_the_second_half, meta=data[:0])
        y = example["sigmoid"](x)
        early = y[:32].persist()
        distributed.wait(early, timeout=60)
        late = y[32:].persist()

        # The victim holds finished blocks, and others are still to do.
        victim = next(iter(client.who_has(distributed.futures_of(early)).values()))[0]
        nanny = next(nanny for nanny in cluster.workers.values() if nanny.worker_address == victim)
        psutil.Process(nanny.pid).kill()
        gate.touch()

        result = client.compute(da.concatenate([early, late])).result(timeout=120)
        assert victim not in client.nthreads()
    np.testing.assert_allclose(result, 1 / (1 + np.exp(-data)), atol=1e-5)

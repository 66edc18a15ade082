"""Tensors among other things: buffers, kernels, NumPy's functions, pickles and Dask."""

import copy
import gc
import operator
import pickle
import weakref

import numpy as np
import pytest
from kernels import STEP

import emcompute as emc
import emcompute.numpy as xp


def launches(work):
    before = emc.get_device().kernel_counts().launched
    work()
    return emc.get_device().kernel_counts().launched - before


def test_steps_fuse_and_a_loop_compiles_only_at_first(rng):
    host = rng.standard_normal((6, 50), dtype="f4")
    x = xp.asarray(host)

    def softmax(x, scale, module):
        e = module.exp((x - x.max(axis=1, keepdims=True)) * scale)
        return e / e.sum(axis=1, keepdims=True)

    assert launches(lambda: softmax(x, 1.0, xp).numpy()) <= 2
    compiled = x.device.kernel_counts().compiled
    for scale in (0.5, 2.0):
        np.testing.assert_allclose(softmax(x, scale, np).numpy(), softmax(host, scale, np), rtol=1e-5)
    assert x.device.kernel_counts().compiled == compiled


def test_what_is_made_from_a_scalar_changes_in_place_only_where_it_does_in_numpy():
    def changes(on):
        total = on.ones(3).sum()
        made = [total.astype(int), total.copy(), total.real, total.imag, on.random.default_rng(0).choice(3)]
        made += [on.asarray(total), on.asarray(total, "f4"), on.array(total)]
        return [operator.iadd(each, 1) is each for each in made], float(total)

    assert changes(xp) == changes(np)


def test_a_cast_gives_c_order_when_it_is_asked_to():
    x = xp.zeros((2, 3), "f4").T
    for cast in (xp.ascontiguousarray(x, "i4"), x.astype("i4", "C"), x.astype("f4", "C", copy=False)):
        assert cast.flags.c_contiguous


def test_no_tensor_waits_for_the_garbage_collector():
    gc.collect()
    gc.disable()
    try:
        x = xp.ones((2, 3))
        watch = weakref.ref(x)
        y = xp.sin(x[1:, 0] + [1.0]).sum() * x.T
        with pytest.raises(ValueError):
            x + y
        del x
        assert watch() is None
    finally:
        gc.enable()


def test_a_buffer_is_shared_both_ways(device):
    buffer = emc.Buffer(np.arange(6, dtype="f4").reshape(2, 3), device=device)
    row = xp.asarray(buffer[1])
    doubled = row * 2
    row += buffer[0]
    assert row.device is device and buffer.numpy().tolist() == [[0, 1, 2], [3, 5, 7]]
    buffer.fill(1)
    assert (row.tolist(), doubled.tolist()) == ([1, 1, 1], [6, 8, 10])
    doubled.to_buffer()[0] = 5
    assert doubled.tolist() == [5, 8, 10]
    assert not xp.shares_memory(xp.array(buffer), row) and xp.shares_memory(row[1:], row)


def test_the_fields_of_structs_are_views():
    host = np.zeros(3, [("position", "f4", 3), ("kind", "u1"), ("pad", "u1", 3), ("inner", [("mass", "f4")])])
    host["position"] = np.arange(9).reshape(3, 3)
    buffer = emc.Buffer(host)
    for records in (host, xp.asarray(buffer)):
        records["inner"]["mass"] = records["position"].sum(axis=1)
        records["kind"][1:] += 7
    assert buffer.numpy().tobytes() == host.tobytes()
    with pytest.raises(ValueError, match="position, kind"):
        xp.asarray(buffer)["speed"]


def test_any_tensor_is_a_kernels_argument(device):
    kernel, host = emc.Kernel(STEP, device=device), np.arange(6, dtype="u4").reshape(2, 3)
    x = xp.asarray(host, device=device) + 1
    before = x * 1
    kernel(6, x=x)
    kernel.launch_async(2, x=x[:, 1]).done()
    kernel(1, x=x[1, 2, ...])
    expected = 3 * (host + 1) + 1
    for key in ((slice(None), 1), (1, 2)):
        expected[key] = 3 * expected[key] + 1
    assert (x.tolist(), before.tolist()) == (expected.tolist(), (host + 1).tolist())


def test_a_kernel_refuses_a_tensor_that_does_not_fit():
    kernel, x = emc.Kernel(STEP), xp.zeros(4, xp.uint32)
    with pytest.raises(emc.LayoutError, match="float32"):
        kernel(4, x=x.astype("f4"))
    with pytest.raises(emc.ArgumentError, match=r"x\[0, \.\.\.\]"):
        kernel(1, x=x[0])
    with pytest.raises(ValueError, match="read-only"):
        kernel(4, x=xp.broadcast_to(x, (2, 4)))


def test_a_sequence_and_a_job_take_tensors():
    x, steps = xp.zeros(2, xp.uint32), emc.Sequence()
    steps.add(emc.Kernel(STEP), 2, x=x)
    x += 1
    steps.run(2)
    assert x.tolist() == [13, 13]

    kernel = emc.Kernel("""
        @group(0) @binding(0) var<storage, read> table: array<u32>;
        @group(0) @binding(1) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(64)
        fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] = table[y[id.x]]; }""")
    y, table = np.array([2, 0, 1], "u4"), xp.arange(6, dtype=xp.uint32)[::2] * 5
    emc.run_job(
        [4, 4, 4],
        lambda span: kernel.bind(len(y[span]), table=table, y=y[span]),
        lambda span, outputs: np.copyto(y[span], outputs["y"]),
    )
    assert y.tolist() == [20, 0, 10]


def test_tensors_outlive_a_closed_device():
    with emc.Device() as device:
        x = xp.arange(3, device=device)
    assert (x + [1, 1, 1] + xp.ones_like(x)).tolist() == [2, 3, 4]
    assert x.to_device(emc.get_device()).device is emc.get_device()
    with pytest.raises(ValueError, match="device"):
        x + xp.arange(3)


def test_too_little_memory_changes_nothing():
    x = xp.arange(4, dtype="f4", device=emc.Device(memory_budget=16 << 20))
    with pytest.raises(MemoryError):
        xp.evaluate(xp.broadcast_to(x, (1 << 22, 4)) + 1)
    assert x.tolist() == [0, 1, 2, 3]


def test_numpys_functions_stay_on_the_device():
    host = np.arange(4, dtype="f4")
    x = xp.asarray(host)
    results = [np.sin(x), host * x, np.float32(2) - x, np.add.reduce(x), np.mean(x), np.flip(x), np.ones(2, like=x)]
    assert all(type(result) is emc.Tensor for result in results)
    assert np.negative(x, out=x) is x and x.tolist() == [0, -1, -2, -3]
    with pytest.raises(TypeError, match="numpy.roots"):
        np.roots(x)
    with pytest.raises(TypeError, match="numpy.spacing"):
        np.spacing(x)
    with pytest.raises(TypeError, match="subtract.reduce"):
        np.subtract.reduce(x)
    with pytest.raises(TypeError, match="np.asarray"):
        host += x


def test_printing_reads_only_the_edges():
    assert repr(xp.asarray([1.5, 2], "f4")) == "Tensor([1.5, 2. ], dtype=float32)"
    assert repr(xp.zeros((0, 2), bool)) == "Tensor([], shape=(0, 2), dtype=bool)"
    assert f"{xp.asarray(2.5):.2f} {xp.asarray(3)}" == "2.50 3"
    host = np.arange(7 * 9 * 40, dtype="i4").reshape(7, 9, 40)
    assert str(xp.asarray(host)) == str(host)
    # Its elements would take 8 GB.
    huge = xp.broadcast_to(xp.asarray(host[0, 0]), (50_000_000, 40))
    assert str(huge) == str(np.broadcast_to(host[0, 0], huge.shape))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_and_pickles_share_nothing(device, duplicate):
    x = xp.asarray([[1, 2], [3, 4]], "i2", device=device).T
    other = duplicate(x)
    x += 1
    assert (other.tolist(), other.dtype, other.device) == ([[1, 3], [2, 4]], "i2", device)


def test_the_pickle_format():
    class Pickled:
        def __init__(self, version):
            self.version = version

        def __reduce__(self):
            return emc._tensor._unpickle, (self.version, np.array([1, 2], "u1"), emc.get_device())

    assert pickle.dumps(xp.asarray([1, 2], "u1")).count(b"emcompute._tensor") == 1
    assert pickle.loads(pickle.dumps(Pickled(1))).tolist() == [1, 2]
    with pytest.raises(emc.UnsupportedError, match="format 2"):
        pickle.loads(pickle.dumps(Pickled(2)))
    assert pickle.loads(pickle.dumps(xp.arcsin)) is xp.asin


def test_tensors_are_the_chunks_of_a_dask_array_on_a_cluster(rng):
    distributed, da = map(pytest.importorskip, ["distributed", "dask.array"])
    host = rng.standard_normal((8, 6), dtype="f4")

    def program(x):
        return (np.exp(x - x.mean(axis=0)) * 2)[1:].sum(axis=1)

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
        result = program(da.from_array(host, chunks=(4, 6)).map_blocks(xp.asarray)).compute()
    assert type(result) is emc.Tensor
    np.testing.assert_allclose(result.numpy(), program(host), rtol=1e-5)

"""What each side sees of the other's memory, and for how long."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor

import cupy
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import emcompute as emc
import emcompute.numpy as xp

AXPY = """var<storage, read> x: array<f32>;
var<storage, read_write> y: array<f32>;
@compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] += 2.0 * x[id.x]; }"""
SWAP = """var<storage, read_write> x: array<f32>;
var<storage, read_write> y: array<f32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
    let own = x[id.x]; x[id.x] = y[id.x]; y[id.x] = own;
}"""
CONSUMERS = [torch.from_dlpack, cupy.asarray, cupy.from_dlpack, lambda x: torch.as_tensor(x, device="cuda")]
PRODUCERS = [lambda host: torch.from_numpy(host).cuda(), cupy.asarray, jnp.asarray]
VIEWS = [lambda a: a, lambda a: a.T, lambda a: a[1::2, 3:], lambda a: a[:, 2], lambda a: a[2, 3, ...], lambda a: a[:0]]
DTYPES = ["?", "i1", "u1", "i2", "i4", "i8", "f2", "f4", "f8", "c8", "c16"]


def on_host(array):
    return array.cpu().numpy() if isinstance(array, torch.Tensor) else cupy.asnumpy(cupy.from_dlpack(array))


class OnlyInterface:
    def __init__(self, array, **changes):
        self.array, self.__cuda_array_interface__ = array, {**array.__cuda_array_interface__, **changes}


@pytest.mark.parametrize("consume", CONSUMERS)
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("rows", [5, 200_001])
def test_cuda_sees_the_same_memory(consume, view, rows):
    host = np.arange(rows * 7, dtype="f4").reshape(rows, 7)
    ours = xp.asarray(host) + 1
    theirs, host = consume(view(ours)), host + 1
    assert np.array_equal(on_host(theirs), view(host))
    theirs += 1
    view(host)[...] += 1
    assert np.array_equal(ours, host)
    ours *= 2
    assert np.array_equal(on_host(theirs), view(host * 2))


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_type_goes_both_ways(dtype):
    host = (np.arange(35).reshape(5, 7) % 3).astype(dtype)
    assert np.array_equal(on_host(torch.from_dlpack(xp.asarray(host)[1:, ::2])), host[1:, ::2])
    for source in (torch.from_numpy(host).cuda(), cupy.asarray(host)):
        for view in VIEWS:
            found = xp.asarray(view(source))
            assert found.dtype == dtype and np.array_equal(found, view(host))


def test_reversed_and_broadcast_views_keep_their_strides():
    ours = xp.arange(6.0)
    cupy.asarray(ours[::-1])[0] = 9
    assert np.asarray(ours).tolist() == [0, 1, 2, 3, 4, 9]
    with pytest.raises(BufferError, match="reversed"):
        torch.from_dlpack(ours[::-1])
    assert torch.from_dlpack(xp.broadcast_to(ours, (3, 6))).stride() == (0, 1)
    assert np.asarray(xp.asarray(cupy.arange(6)[::-2])).tolist() == [5, 3, 1]
    repeated = xp.asarray(torch.arange(3, device="cuda").expand(2, 3))
    repeated[0] += 1
    assert np.asarray(repeated).tolist() == [[1, 2, 3], [0, 1, 2]]


def test_a_buffer_and_its_parts_are_shared():
    buffer = emc.Buffer(np.arange(12, dtype="i4").reshape(4, 3))
    torch.from_dlpack(buffer[1:3]).neg_()
    cupy.asarray(buffer[3])[...] = 0
    assert buffer.numpy().tolist() == [[0, 1, 2], [-3, -4, -5], [-6, -7, -8], [0, 0, 0]]
    assert np.array_equal(jnp.from_dlpack(buffer), buffer.numpy())


def test_dlpacks_options_are_kept():
    ours = xp.zeros(4)
    assert ours.__dlpack_device__() == (2, torch.cuda.current_device())
    cupy.from_dlpack(ours, copy=True)[...] = 1
    assert not np.from_dlpack(ours, device="cpu").any()
    with pytest.raises(BufferError, match=r"GPU 0.*\(2, 1\)"):
        ours.__dlpack__(dl_device=(2, 1))
    with pytest.raises(BufferError, match="always a copy"):
        xp.from_dlpack(torch.zeros(3, device="cuda"), copy=False)


def test_nothing_lazy_depends_on_shared_memory():
    ours = xp.ones(1000)
    before = ours + 1
    theirs = torch.from_dlpack(ours)
    theirs.fill_(10)
    after, total, copy, pairs, first = (ours + 1) * 2, ours.sum(), ours.copy(), ours[:, None] * ours, ours[0]
    theirs.fill_(100)
    for tensor, expected in [(before, 2), (after, 22), (total, 10_000), (copy, 10), (pairs, 100), (first, 10)]:
        assert (np.asarray(tensor) == expected).all()


@pytest.mark.parametrize("size", [100, 2**21])
def test_memory_lives_while_either_side_holds_it(size):
    with emc.Device() as device:
        theirs = torch.from_dlpack(xp.full(size, 7.0, device=device))
        for _ in range(20):
            xp.evaluate(xp.full(size, 1.0, device=device))
        device.wait()
    del device
    gc.collect()
    emc.trim()
    assert (theirs == 7).all()


@pytest.mark.parametrize("produce", PRODUCERS)
@pytest.mark.parametrize("size", [3, 3_000_001])
def test_a_cuda_array_is_an_argument_and_a_source(produce, size):
    x, y = np.random.default_rng(size).integers(0, 99, (2, size)).astype("f4")
    theirs = produce(y)
    emc.Kernel(AXPY)(size, x=produce(x), y=theirs)
    assert np.array_equal(on_host(theirs), y + 2 * x)
    for convert in (xp.asarray, xp.from_dlpack):
        ours = convert(theirs)
        ours += 1
        assert np.array_equal(ours, y + 2 * x + 1)
    assert np.array_equal(on_host(theirs), y + 2 * x)


def test_strided_arguments_leave_their_gaps_and_each_other_alone():
    host = np.arange(300, dtype="f4").reshape(100, 3)
    theirs = torch.from_numpy(host).cuda()
    emc.Kernel(SWAP)(100, x=theirs[:, 0], y=OnlyInterface(cupy.asarray(theirs)[::-1, 2]))
    host[:, 0], host[::-1, 2] = host[::-1, 2].copy(), host[:, 0].copy()
    assert np.array_equal(on_host(theirs), host)


@pytest.mark.parametrize("view", [np.s_[::2, 1:, ::-3], np.s_[:, 5], np.s_[..., 3], np.s_[::-1, ::2]])
def test_a_written_view_changes_only_its_elements(view):
    host = np.arange(30 * 40 * 50, dtype="f4").reshape(30, 40, 50)
    theirs, x = cupy.asarray(host), np.arange(host[view].size, dtype="f4")
    emc.Kernel(AXPY)(len(x), x=x, y=theirs[view].T)
    host[view].T[...] += 2 * x.reshape(host[view].T.shape)
    assert np.array_equal(theirs.get(), host)


def test_threads_write_to_columns_of_one_array():
    kernel, theirs, ones = emc.Kernel(AXPY), torch.zeros(5000, 4, device="cuda"), xp.ones(5000, dtype="f4")
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda column: [kernel(5000, x=ones, y=theirs[:, column]) for _ in range(100)], range(4)))
    assert (theirs == 200).all()


def test_an_array_past_the_limit_of_a_tensor_is_refused():
    with pytest.raises(emc.UnsupportedError, match="limit"):
        xp.asarray(torch.empty(2**32 + 8, dtype=torch.uint8, device="cuda"))


def test_our_own_memory_comes_back_with_no_copy():
    ours = xp.zeros((4, 64), dtype="f4")
    theirs = torch.from_dlpack(ours)
    assert xp.shares_memory(xp.from_dlpack(theirs[1:], copy=False), ours)
    assert not xp.shares_memory(xp.asarray(theirs, copy=True), ours)
    kernel, sequence = emc.Kernel(AXPY), emc.Sequence()
    # A sequence refuses any memory that it would have to copy.
    sequence.add(kernel, 64, x=xp.ones(64, dtype="f4"), y=theirs[2])
    sequence.run(3)
    assert theirs.sum(dim=1).tolist() == [0, 0, 6 * 64, 0]


def test_bad_arrays_are_refused_and_left_as_they_were():
    kernel, good = emc.Kernel(AXPY), torch.ones(8, device="cuda")
    pointer = good.data_ptr()
    for bad, words in [
        (good.double(), "float64"),
        (good.bfloat16(), "bfloat16"),
        (good.clone().requires_grad_(), "detach"),
        (good[:1].expand(8), "read-only"),
        (OnlyInterface(good, data=(pointer, True)), "read-only"),
        (OnlyInterface(good, data=(np.zeros(8).ctypes.data, False)), "not memory that CUDA"),
        (OnlyInterface(good, shape=(2**31,), strides=(2**12,)), "not memory that CUDA"),
    ]:
        with pytest.raises(emc.Error, match=words):
            kernel(8, x=good, y=bad)
    for x, y in [(good[:5], good[4:]), (good.view(2, 4).T, good)]:
        with pytest.raises(emc.ArgumentError, match="overlaps"):
            emc.Kernel(SWAP)(4, x=x, y=y)
    with pytest.raises(emc.ArgumentError, match="sequence"):
        emc.Sequence().add(kernel, 8, x=good, y=good.clone())
    with pytest.raises(emc.KernelFaultError):
        emc.Kernel(AXPY, checked=True)(8, x=good[:4], y=good)
    assert good.tolist() == [1] * 8


def test_exchanges_leak_no_memory_or_descriptors():
    kernel, source = emc.Kernel(AXPY), torch.ones(2**20 + 1, device="cuda")

    def exchange(count):
        for turn in range(count):
            size = (1000, 70_000, len(source))[turn % 3]
            ours = xp.asarray(source[:size]) * 3
            theirs = CONSUMERS[turn % 4](ours)
            kernel(size, x=theirs, y=source[:size].clone())
            if turn % 500 == 0:
                assert float(theirs[-1]) == 3
                emc.trim()
        del ours, theirs
        emc.get_device().wait()
        emc.trim()
        with open("/proc/self/statm") as pages:
            return len(os.listdir("/proc/self/fd")), torch.cuda.mem_get_info()[0], int(pages.read().split()[1]) * 4096

    (descriptors, free, resident), after = exchange(600), exchange(10_000)
    assert after[0] == descriptors
    assert free - after[1] <= 4 << 20
    assert after[2] - resident <= 16 << 20


def test_nothing_loads_cuda_unasked(run_python):
    done = run_python("""
        import numpy as np, emcompute as emc, emcompute.numpy as xp
        ours = xp.asarray(emc.Buffer(emc.Buffer(np.ones(2**21)))) + 1
        np.asarray(ours), np.from_dlpack(ours, device="cpu")
        is_loaded = lambda: "libcuda.so" in open("/proc/self/maps").read()
        print(is_loaded(), ours.__dlpack_device__(), is_loaded())
    """)
    assert done.stdout == "False (2, 0) True\n", done.stderr


def test_a_gpu_that_cuda_hides_is_refused(run_python):
    done = run_python("import emcompute.numpy as xp; xp.ones(3).__dlpack__()", CUDA_VISIBLE_DEVICES="")
    assert "BufferError" in done.stderr and "CUDA" in done.stderr

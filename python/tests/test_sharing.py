"""What other libraries get where memory cannot be shared. tests/cuda has the tests that need CUDA."""

import numpy as np
import pytest

import emcompute as emc
import emcompute.numpy as xp

DOUBLE = """var<storage, read_write> x: array<f32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x] *= 2.0; }"""


@pytest.fixture
def apart(monkeypatch):
    """A device that cannot share memory with CUDA, whatever the GPU."""
    monkeypatch.setenv("EMCOMPUTE_PORTABLE", "1")
    with emc.Device() as device:
        yield device


class InCuda:
    def __init__(self):
        self.__cuda_array_interface__ = {"shape": (4,), "typestr": "<f4", "data": (4096, False), "version": 3}


class OnAnotherGpu:
    def __dlpack_device__(self):
        return 2, 7

    def __dlpack__(self, *, dl_device=None, **options):
        if dl_device != (1, 0):
            raise BufferError("only a copy on the host is offered")
        return np.arange(4, dtype="f4").__dlpack__()


@pytest.mark.parametrize("make", [emc.Buffer, xp.asarray])
def test_dlpack_gives_a_host_copy_only_when_asked(apart, make):
    x = make(np.arange(6, dtype="i2").reshape(2, 3), device=apart)
    copy = np.from_dlpack(x, device="cpu")
    copy += 1
    assert copy.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert np.asarray(x).tolist() == [[0, 1, 2], [3, 4, 5]]
    assert x.__dlpack_device__()[0] not in (1, 2)
    with pytest.raises(BufferError, match=r"NVIDIA.*cpu"):
        np.from_dlpack(x)
    with pytest.raises(BufferError, match="copy"):
        np.from_dlpack(x, device="cpu", copy=False)
    with pytest.raises(BufferError, match="NVIDIA"):
        x.__dlpack__(dl_device=(2, 0))
    assert not hasattr(x, "__cuda_array_interface__")


def test_a_view_reaches_the_host_with_its_own_elements():
    host = np.arange(24, dtype="f4").reshape(4, 6)
    assert np.array_equal(np.from_dlpack(xp.asarray(host)[::-1, 1::2].T, device="cpu"), host[::-1, 1::2].T)


def test_from_dlpack_shares_only_our_own_objects():
    x, buffer = xp.from_dlpack(np.arange(3, dtype="i2")), emc.Buffer(np.zeros(3, "f4"))
    assert xp.shares_memory(xp.from_dlpack(x), x)
    xp.from_dlpack(buffer)[1] = 5
    assert buffer.numpy().tolist() == [0, 5, 0]
    with pytest.raises(BufferError, match="share"):
        xp.from_dlpack(np.zeros(2), copy=False)
    with pytest.raises(ValueError, match="copy"):
        xp.asarray(np.zeros(2), copy=False)


@pytest.mark.parametrize("foreign", [InCuda, OnAnotherGpu])
def test_cuda_memory_is_refused_with_the_reason(apart, foreign):
    with pytest.raises(emc.ArgumentError, match=r"`x`.*NVIDIA.*CPU first"):
        emc.Kernel(DOUBLE, device=apart)(4, x=foreign())
    with pytest.raises(emc.ArgumentError, match=r"NVIDIA.*CPU first"):
        xp.asarray(foreign(), device=apart)


def test_from_dlpack_asks_another_gpu_for_a_host_copy():
    assert np.asarray(xp.from_dlpack(OnAnotherGpu())).tolist() == [0, 1, 2, 3]

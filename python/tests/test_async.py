"""Events and sequences."""

import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from kernels import AXPY, SLOW, STEP, over

import emcompute as emc


def test_launches_and_transfers_run_in_order(device):
    kernel, x, out = emc.Kernel(STEP, device=device), np.ones(5000, "u4"), np.zeros(5000, "u4")
    b = emc.Buffer.zeros(5000, "u4", device)
    first = kernel.launch_async(len(x), x=x)
    b.write_async(np.full(5000, 2, "u4"))
    kernel(len(b), x=b)
    with b.read_async(out) as last:
        pass
    assert first.done() and last.done() and "finished" in repr(last)
    assert (x == 4).all() and (out == 7).all()
    device.event().wait(timeout=60)


def test_a_timeout_leaves_the_work_going(device):
    kernel, x = emc.Kernel(SLOW, device=device), np.zeros(64, "u4")
    events = [kernel.launch_async(64, x=x) for _ in range(20)]
    with pytest.raises(TimeoutError):
        events[-1].wait(0)
    with pytest.raises(emc.ArgumentError):
        events[-1].wait(-1)
    events[-1].wait(float("inf"))
    assert x.all()


def test_memory_lives_as_long_as_the_work_and_no_longer(device):
    kernel = emc.Kernel(STEP, device=device)

    def abandon():
        x = np.zeros(1 << 18, "u4")
        kernel.launch_async(len(x), x=x)
        return weakref.ref(x)

    array = abandon()
    assert array() is not None
    device.wait()
    assert array() is None

    array = abandon()
    device.event().wait()
    device.event()
    assert array() is None


def test_async_results_need_contiguous_arrays():
    x = np.zeros(8, "u4")
    with pytest.raises(emc.ArgumentError, match="contiguous"):
        emc.Kernel(STEP).launch_async(4, x=x[::2])
    with pytest.raises(emc.ArgumentError, match="contiguous"):
        emc.Buffer(x[:4]).read_async(x[::2])


def test_the_failure_of_a_dropped_event_is_not_lost():
    with emc.Device(baseline=True) as device:
        kernel, x = emc.Kernel(over("u32", "x = 1u;"), device=device), emc.Buffer.zeros(1, "u4", device)
        kernel.launch_async(emc.Indirect(emc.Buffer([1, 2**31, 1], "u4", device)), x=x)
        with pytest.raises(emc.Error, match="indirect"):
            for _ in range(2):
                device.event().wait()
        device.wait()


def test_a_finished_event_does_not_keep_its_device_open(device):
    device.wait()
    emc.trim()
    device.event().wait()
    assert not emc._event._abandoned


def test_threads_share_a_kernel(device):
    kernel = emc.Kernel(AXPY, device=device)

    def run(scale):
        out = np.zeros(100 + scale, "f4")
        for _ in range(20):
            kernel(len(out), a=np.ones_like(out), out=out, params=(scale, 0))
        return (out == 20 * scale).all()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(run, range(8)))


def adder(type, device):
    return emc.Kernel(over("f32", "x += f32(k);", f"@group(0) @binding(1) var<uniform> k: {type};"), device=device)


def test_a_sequence_replays_with_new_values(device):
    both = emc.Buffer.zeros(2, device=device)
    with emc.Sequence(device) as sequence:
        assert sequence.add(adder("f32", device), 1, x=both[:1], k=1) == 0
        assert sequence.add(adder("u32", device), 1, x=both[:1], k=10) == 1
        assert sequence.add_copy(both[1:], both[:1]) == 2
        sequence.run(3)
        assert list(both) == [33, 33]
        sequence.set(k=100)
        sequence.set(-3, k=0.5)
        with pytest.raises(emc.LayoutError, match="u32"):
            sequence.set(k=1.5)
        sequence.run()
        assert list(both) == [133.5, 133.5]
        assert repr(sequence) == "<emcompute.Sequence of 3 steps>"


def test_what_a_sequence_refuses():
    sequence, b = emc.Sequence(), emc.Buffer.zeros(4)
    with pytest.raises(emc.ArgumentError, match="pass a buffer"):
        sequence.add(emc.Kernel(STEP), 4, x=np.zeros(4, "u4"))
    with pytest.raises(emc.LayoutError):
        sequence.add_copy(b, b.view("u4"))
    assert len(sequence) == 0
    with pytest.raises(emc.ArgumentError, match="`k`"):
        sequence.set(k=1)
    with pytest.raises(IndexError):
        sequence.set(0, k=1)
    with pytest.raises(emc.ArgumentError, match="times"):
        sequence.run(-1)
    for value in (sequence, emc.get_device().event()):
        with pytest.raises(TypeError, match="pickled"):
            pickle.dumps(value)


def test_a_refused_set_changes_no_step():
    kernel, out = emc.Kernel(AXPY), emc.Buffer.zeros(4)
    sequence = emc.Sequence()
    sequence.add(kernel, 4, a=[1] * 4, out=out, params=(1, 0))
    sequence.add(kernel, 2, a=[1] * 2, out=out, params=(1, 0))
    with pytest.raises(emc.LayoutError, match="8 bytes"):
        sequence.set(a=[9] * 4)
    with pytest.raises(emc.ArgumentError, match="host memory"):
        sequence.set(0, params=(9, 0), a=out)
    sequence.run()
    assert list(out) == [2, 2, 1, 1]

"""Sequences that record work on tensors, against the same steps in NumPy."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import emcompute as emc
import emcompute.numpy as xp


def assert_same(found, expected):
    np.testing.assert_array_equal(np.asarray(found), expected)


def step(u, v, rate):
    """Whole numbers keep it exact."""
    flux = u[2:] - 2 * u[1:-1] + u[:-2]
    v[1:-1] += rate * flux
    v %= 101
    before = u + 0
    u[...] = (u + v + u.cumsum(dtype=u.dtype)) % 97
    u[0] = u[-1]
    return before - u, u.sum()


def test_time_steps_match_numpy_with_lazy_readers_alive():
    start = np.random.default_rng(0).integers(0, 50, 3000, "i4")
    # All three are still lazy, and `v` has a write that is put off.
    state = [(m.asarray(start) * 2, m.zeros(3000, "i4"), m.full((), 3, "i4")) for m in (np, xp)]
    (u, v, rate), (du, dv, drate) = state
    v[5] = dv[5] = 9
    readers = [(u + v, du + dv)]
    sequence = emc.Sequence()
    with sequence.record():
        dchange, dtotal = step(du, dv, drate)
    assert len(sequence) == 1
    assert_same(du, u)
    with pytest.raises(emc.ArgumentError, match="until its sequence has run"):
        np.asarray(dtotal + 1)
    for times in (1, 3, 2):
        readers.append((u[::2] * 2, du[::2] * 2))
        sequence.run(times)
        for _ in range(times):
            change, total = step(u, v, rate)
        readers += (change + total, dchange + dtotal), (u - v, du - dv)
        rate[...] = drate[...] = times + 4
        u[7:9] = du[7:9] = 1
        v[...], dv[...] = v + 1, dv + 1
    for expected, found in (*readers, (u, du), (v, dv)):
        assert_same(found, expected)


def test_kernels_fills_and_other_sequences_are_recorded():
    double = emc.Kernel("""
        var<storage, read_write> x: array<i32>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x] *= 2; }""")
    x, inner, outer = xp.ones(4, "i4"), emc.Sequence(), emc.Sequence()
    rows = emc.Buffer.zeros((2, 2), "i4")
    with inner.record():
        double(2, x=x[::2])
        added = x + xp.asarray([1, 2, 3, 4], "i4")
    with outer.record():
        inner.run(3)
        x[1] += 1
    assert outer.add_fill(rows, [5, 6]) == 1
    outer.run(2)
    assert_same(x, [64, 3, 64, 1])
    assert_same(added, [65, 4, 67, 5])
    assert_same(rows, [[5, 6], [5, 6]])


def test_a_table_that_a_recording_needs_is_made_at_once():
    host = np.arange(1050, dtype="f4").astype("c8")
    x, sequence = xp.asarray(host), emc.Sequence()
    with sequence.record():
        recorded = xp.fft.fft(x)
    direct = np.asarray(xp.fft.fft(x))
    np.testing.assert_allclose(direct, np.fft.fft(host), atol=1)
    sequence.run()
    assert_same(recorded, direct)


def test_a_refusal_changes_nothing():
    x, sequence = xp.arange(4, dtype="i4"), emc.Sequence()
    refused = [
        lambda: int(x.sum()),
        lambda: x[x > 1],
        lambda: xp.asarray(np.zeros(5000, "i4")),
        lambda: xp.random.default_rng(0).random(3),
        lambda: emc.chain(range(9)).filter("x > 1u").buffer(),
        lambda: sequence.add_fill(x.to_buffer(), 0),
        emc.get_device().wait,
        sequence.record().__enter__,
    ]
    with sequence.record():
        x += 1
        for call in refused:
            with pytest.raises(emc.ArgumentError, match="recording"):
                call()
        x *= 2
    sequence.run()
    assert_same(x, [2, 4, 6, 8])


def test_a_recording_that_fails_adds_nothing():
    x, sequence, made = xp.arange(4, dtype="i4"), emc.Sequence(), []
    earlier = x * 3

    def fail():
        with sequence.record():
            x[...] = 7
            made.append(x + 1)
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    sequence.run()
    x += 1
    assert len(sequence) == 0
    assert_same(x, [1, 2, 3, 4])
    assert_same(earlier, [0, 3, 6, 9])
    with pytest.raises(emc.ArgumentError, match="no values"):
        np.asarray(made[0])


def test_other_threads_work_goes_on():
    x, sequence = xp.ones(3, "i4"), emc.Sequence()
    with ThreadPoolExecutor(1) as pool, sequence.record():
        x += 1
        inside = x * 2
        assert pool.submit(lambda: int(x.sum())).result() == 3
        with pytest.raises(emc.ArgumentError, match="another thread"):
            pool.submit(np.asarray, inside).result()
    sequence.run()
    assert_same(inside, [4, 4, 4])

"""What keeps what alive, and what copies and pickles are tied to."""

import copy
import gc
import logging
import mmap
import pickle
import sys
import weakref

import numpy as np
import pytest
from kernels import AXPY, STEP, over

import emcompute as emc

X = np.arange(4, dtype="u4")


@pytest.fixture
def no_collection():
    gc.disable()
    yield
    gc.enable()


def test_objects_work_whole_after_their_device_is_closed():
    source = over("u32", "x = textureLoad(image, vec2(1), 0).x;", "@group(0) @binding(1) var image: texture_2d<u32>;")
    with emc.Device() as device:
        b, image = emc.Buffer(X, device=device), emc.Array(X.reshape(2, 2), device=device)
        kernel = emc.Kernel(source, device=device)
    assert emc.chain(b).sum() == 6
    assert image.copy().buffer().numpy().tolist() == emc.Array(b.reshape(2, 2)).numpy().tolist() == [[0, 1], [2, 3]]
    copy.deepcopy(kernel)(1, x=b[:1], image=X.reshape(2, 2))
    doubled = emc.chain(b).map("2u * x").buffer()
    del b, image, kernel
    assert list(doubled[:2].copy()) == [6, 2]
    for use in (device.wait, device.event, lambda: emc.Buffer(X, device=device)):
        with pytest.raises(emc.HandleError, match="closed"):
            use()


def test_a_closed_device_goes_with_its_last_open_object(no_collection):
    with emc.Device() as device:
        objects = [emc.Buffer(X, device=device), emc.Array(X, device=device), emc.Kernel(STEP, device=device)]
        views = [objects[0][1:], objects[1][1:]]
    for value in objects:
        assert device._find_owner() is not None
        value.close()
    assert device._find_owner() is None and all(view.closed for view in views)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_copies_stay_on_their_device(duplicate):
    own = emc.Device()
    assert duplicate(own) is own
    b = emc.Buffer.zeros(4, "u4", own)
    with emc.Kernel(STEP, device=own) as original:
        kernel = duplicate(original)
    kernel(4, x=b)
    assert list(b) == [1] * 4


def test_a_device_with_a_list_among_its_limits_pickles():
    device = pickle.loads(pickle.dumps(emc.Device(limits={"workgroup_size": [64, 2, 1]})))
    assert device.info.limits.workgroup_size == (64, 2, 1)


def test_a_kernel_that_only_passes_through_is_never_compiled():
    kernel = pickle.loads(pickle.dumps(emc.Kernel(STEP)))
    assert "not compiled" in repr(copy.deepcopy(kernel))
    kernel.close()
    assert "not compiled" in repr(kernel) and kernel.closed
    with pytest.raises(emc.HandleError, match="closed"):
        kernel(4, x=X.copy())


def test_a_launch_keeps_no_argument():
    kernel, a, out = emc.Kernel(AXPY), np.ones(4, "f4"), emc.Buffer.zeros(4)
    kernel(4, a=a, out=out, params=(1, 0))
    arguments = [weakref.ref(a), weakref.ref(out)]
    del a, out
    assert [argument() for argument in arguments] == [None, None]


@pytest.mark.parametrize("rest", [{}, {"params": "wrong"}])
def test_a_failed_launch_lets_go_of_a_mapped_file(no_collection, rest):
    with pytest.raises(emc.ArgumentError, match="`params`"), mmap.mmap(-1, 16) as mapped:
        emc.Kernel(AXPY)(4, a=mapped, out=np.zeros(4, "f4"), **rest)


def test_a_failure_does_not_keep_the_callers_buffers(no_collection):
    with emc.Device(memory_budget=16 << 20) as device:

        def allocate(count):
            buffers = []
            for _ in range(count):
                buffers.append(emc.Buffer.zeros(3 << 20, device=device))
            return buffers

        try:
            allocate(2)
        except MemoryError:
            pass
        assert allocate(1)[0][0] == 0


def test_no_collection_starts_while_the_library_logs(caplog):
    """A destructor that it ran would call the library under the library's own locks."""
    starters = []

    def note(phase, info):
        starters.append(sys._getframe(1).f_code.co_name)

    source = over("array<u32>", "x[i] += 17u;" * 300)
    with caplog.at_level(logging.DEBUG, "emcompute"):
        gc.collect()
        gc.callbacks.append(note)
        try:
            emc.Kernel(source)
        finally:
            gc.callbacks.remove(note)
    emc.get_device()
    assert len(caplog.records) > gc.get_threshold()[0]
    assert not {"_note_message", "from_c_string"} & set(starters)


def test_ctrl_c_just_after_a_chain_leaks_no_buffer(monkeypatch):
    def interrupt(status):
        raise KeyboardInterrupt

    with emc.Device(memory_budget=16 << 20) as device:
        chain = emc.chain(range(1 << 20), device=device)
        with monkeypatch.context() as patch:
            patch.setattr("emcompute._chain_results.check", interrupt)
            for _ in range(8):
                with pytest.raises(KeyboardInterrupt):
                    chain.buffer()
        assert chain.buffer()[5] == 5

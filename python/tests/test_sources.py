import copy
import pickle

import numpy as np
import pytest

import emcompute as emc

MAIN = """#include "parts/f.wgsl"
var<storage, read_write> x: array<u32>;
@compute @workgroup_size(1) fn main() { x[0] = f(x[0]); }"""
TIMES = "fn f(n: u32) -> u32 {{\n  return n * {};\n}}"


def apply(kernel):
    x = np.array([7], "u4")
    kernel(1, x=x)
    return x[0]


@pytest.fixture
def files(tmp_path):
    (tmp_path / "parts").mkdir()
    main, helper = tmp_path / "main.wgsl", tmp_path / "parts" / "f.wgsl"
    main.write_text(MAIN)
    helper.write_text(TIMES.format(2))
    return main, helper


def test_a_changed_file_is_read_again(files):
    main, helper = files
    assert apply(emc.Kernel(main)) == 14
    helper.write_bytes(TIMES.format(3).replace("\n", "\r\n").encode("utf-8-sig"))
    assert apply(emc.Kernel(main)) == 21
    helper.write_text(TIMES.format("m"))
    with pytest.raises(emc.ShaderError) as raised:
        emc.Kernel(main)
    assert str(raised.value).startswith(f"{helper}:2:14: ")


def test_a_pickle_needs_no_file(files):
    main, helper = files
    helper.write_text(TIMES.format("x[n - 7]"))
    kernel = emc.Kernel(main, checked=True)
    stored = pickle.dumps(kernel)
    main.unlink()
    helper.unlink()
    for same in pickle.loads(stored), copy.copy(kernel):
        assert (same.source, apply(same)) == (MAIN, 49)
        with pytest.raises(emc.KernelFaultError, match=r"f\.wgsl:2:14:"):
            same(1, x=np.array([9], "u4"))


def test_named_sources():
    assert apply(emc.Kernel(MAIN, includes={"parts/f.wgsl": TIMES.format(5)})) == 35
    with pytest.raises(emc.ShaderError, match=r"^mine:1:1: .*reads no file"):
        emc.Kernel(MAIN, name="mine")
    with pytest.raises(emc.ArgumentError, match="must map names"):
        emc.Kernel(MAIN, includes=["parts/f.wgsl"])
    with pytest.raises(emc.ArgumentError, match=r"includes\['f'\]"):
        emc.Kernel(MAIN, includes={"f": None})


def test_a_file_can_be_a_chains_helpers(files):
    _, helper = files
    doubled = emc.chain(np.arange(4, dtype="u4"), helpers=emc.expand_source(helper)).map("f(x)")
    assert doubled.sum() == 12

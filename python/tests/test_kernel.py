import copy
import pickle

import numpy as np
import pytest
from kernels import AXPY, STEP, over

import emcompute as emc


def test_results_land_in_the_callers_array(device, rng):
    a, out = rng.integers(100, size=(2, 1001)).astype("f4")
    expected = out + a * 2 - 3
    emc.Kernel(AXPY, device=device)(len(a), a=a, out=out, params={"scale": 2.0, "offset": -3})
    assert np.array_equal(out, expected)


COUNT = over("atomic<u32>", "atomicAdd(&x, 1u);")


@pytest.mark.parametrize(
    ("grid", "threads"),
    [(70, 70), (np.int64(3), 3), ((5, 3), 15), ((2, 3, 4), 24), (emc.Groups(2, 3), 384)]
    + [(empty, 0) for empty in (0, (4, 0), (4, 4, 0), emc.Groups(1, 0))],
)
def test_grids(device, grid, threads):
    count = np.zeros((), "u4")
    emc.Kernel(COUNT, device=device)(grid, x=count)
    assert count == threads


@pytest.mark.parametrize("grid", [-1, 2**32, 1.5, (), (1, 1, 1, 1), (1, -1), "3", None, emc.Groups(2.0)])
def test_bad_grids(grid):
    with pytest.raises(emc.ArgumentError, match="grid"):
        emc.Kernel(COUNT)(grid, x=np.zeros(1, "u4"))


def test_indirect_grid(device):
    count, grids = np.zeros(1, "u4"), emc.Buffer([[9, 9, 9], [2, 3, 1]], "u4", device)
    kernel = emc.Kernel(COUNT, device=device)
    kernel(emc.Indirect(grids[1]), x=count)
    assert count == 6 * 64
    with pytest.raises(emc.LayoutError, match="three uint32"):
        kernel(emc.Indirect(grids[0, :2]), x=count)


def test_entry_points_and_constants():
    source = """
    override STEP: u32 = 1; @id(7) override ON: bool = false;
    @group(0) @binding(0) var<storage, read_write> self_: u32;
    @compute @workgroup_size(1) fn add() { self_ += STEP * u32(ON); }
    @compute @workgroup_size(2, 3) fn clear() { self_ = 0u; }"""
    x = np.ones(1, "u4")
    emc.Kernel(source, "add", {"STEP": np.uint32(41), 7: True})(1, self_=x)
    assert x == 42
    assert emc.Kernel(source, entry="clear").workgroup_size == (2, 3, 1)
    with pytest.raises(emc.Error, match="add.*clear"):
        emc.Kernel(source)
    for value in (-1, 0.5, "1", 2**60, 10**400):
        with pytest.raises(emc.Error, match="STEP"):
            emc.Kernel(source, "add", {"STEP": value})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    path = tmp_path / "größe.wgsl"
    path.write_bytes(f"// Größe in µm{STEP}".replace("\n", "\r\n").encode(encoding))
    x = np.ones(3, "u4")
    emc.Kernel(path)(3, x=x)
    assert x.tolist() == [4, 4, 4]


def test_bad_sources(tmp_path):
    path = tmp_path / "bad.wgsl"
    path.write_text("\n\nfn main( {")
    with pytest.raises(emc.ShaderError, match=r"(?s)bad\.wgsl.*3:10"):
        emc.Kernel(path)
    path.write_text(STEP, encoding="utf-16")
    with pytest.raises(emc.ArgumentError, match=r"bad\.wgsl.*UTF-8"):
        emc.Kernel(path)
    with pytest.raises(emc.ArgumentError, match="NUL"):
        emc.Kernel(STEP + "\0 and more")
    with pytest.raises(emc.ShaderError, match="give WGSL as text"):
        emc.Kernel(STEP.encode())


def test_missing_and_unknown_arguments():
    kernel, x = emc.Kernel(AXPY), np.ones(4, "f4")
    with pytest.raises(TypeError, match="params"):
        kernel(4, a=x, out=x)
    with pytest.raises(TypeError, match="`b`.*`a`, `out`, `params`"):
        kernel(4, b=x)


def test_roles(device):
    kernel, x = emc.Kernel(STEP, device=device), np.full(100, 5, "u4")
    kernel(100, x=emc.InputOnly(x))
    assert (x == 5).all()
    kernel(60, x=emc.OutputOnly(x))
    assert x.tolist() == [1] * 60 + [0] * 40
    kernel(2, x=emc.InputOnly([1, 2]))
    with pytest.raises(emc.ArgumentError, match="two roles"):
        kernel(1, x=emc.InputOnly(emc.OutputOnly(x)))


def test_scratch(device):
    body = "spare[i] += i; x[i] = spare[i] + arrayLength(&spare);"
    source = over("array<u32>", body, "@group(0) @binding(1) var<storage, read_write> spare: array<u32>;")
    kernel, x = emc.Kernel(source, device=device), np.zeros(9, "u4")
    for _ in range(2):
        kernel(9, x=x, spare=emc.Scratch(20))
        assert x.tolist() == list(range(20, 29))
    with pytest.raises(emc.ArgumentError, match="needs a length"):
        kernel(9, x=x, spare=emc.Scratch())


def test_reflection():
    kernel = emc.Kernel(AXPY + "@group(1) @binding(4) var<uniform> idle: mat2x2f;")
    summary = [(b.name, b.kind, b.group, b.binding, b.used, b.written) for b in kernel.bindings.values()]
    assert summary == [
        ("a", "storage", 0, 0, True, False),
        ("out", "storage", 0, 1, True, True),
        ("params", "uniform", 0, 2, True, False),
        ("idle", "uniform", 1, 4, False, False),
    ]
    members = kernel.bindings["params"].type.members
    assert [(m.name, m.offset, m.type.name) for m in members] == [("scale", 0, "f32"), ("offset", 4, "i32")]
    assert repr(kernel) == "<emcompute.Kernel main(a: array<f32>, out: array<f32>, params: Params)>"


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda kernel: pickle.loads(pickle.dumps(kernel))])
def test_a_copy_outlives_its_original(device, duplicate):
    with emc.Kernel(over("u32", "x = N;", "override N: u32;"), constants={"N": 7}, device=device) as kernel:
        twin = duplicate(kernel)
    x = emc.Buffer.zeros(1, "u4", device)
    twin(1, x=x)
    assert x[0] == 7
    with pytest.raises(emc.HandleError):
        kernel(1, x=x)
    assert kernel.closed and "closed" in repr(kernel)


def test_a_job_can_bind_without_running():
    x = np.zeros(3, "u4")
    bound = emc.Kernel(STEP).bind(3, x=x)
    assert bound.grid == 3 and bound.arguments["x"] is x and not x.any()


def test_no_call_is_affected_by_an_earlier_one(device, rng):
    """A kernel reuses its C structs, so each kind of argument and grid comes after each other kind."""
    kernel, a = emc.Kernel(AXPY, device=device), np.arange(4, dtype="f4")
    padded = emc.Buffer(np.r_[a, a + 1, a].astype("f4"), device=device)
    inputs = [a, a.tobytes(), a.tolist(), emc.InputOnly(a), a.repeat(2)[::2], padded[8:], padded[:4]]
    grids = [4, (4, 1), emc.Groups(1), emc.Indirect(emc.Buffer([1, 1, 1], "u4", device)), 0, (4, 0)]
    for _ in range(200):
        out, grid = np.ones(4, "f4"), rng.integers(len(grids))
        given = [out, emc.Buffer(out, device=device), emc.OutputOnly(out)][rng.integers(3) if grid < 4 else 0]
        arguments = [("a", inputs[rng.integers(len(inputs))]), ("out", given), ("params", (2, 0))]
        if rng.random() < 0.2:
            with pytest.raises(emc.LayoutError):
                kernel(grids[grid], **dict(arguments[:2]), params=(2, 0.5))
        kernel(grids[grid], **dict(arguments[:: rng.choice([1, -1])]))
        expected = 2 * a * (grid < 4) + (not isinstance(given, emc.OutputOnly))
        assert np.array_equal(given if isinstance(given, emc.Buffer) else out, expected)


def test_results_cannot_go_to_sliding_windows():
    kernel, x = emc.Kernel(STEP), np.zeros(12, "u4")
    for base in (x, x[::-2]):
        with pytest.raises(emc.ArgumentError, match="share memory"):
            kernel(1, x=np.lib.stride_tricks.sliding_window_view(base, 3, writeable=True))
    kernel(8, x=np.lib.stride_tricks.sliding_window_view(x, 2, writeable=True)[::3])
    assert x.tolist() == [1, 1, 0] * 4


def test_habits_from_other_libraries_are_shown_the_way():
    with pytest.raises(emc.ShaderError, match="pass a Path"):
        emc.Kernel("step.wgsl")
    with pytest.raises(emc.ArgumentError, match=r"devices\(\).*'cuda'"):
        emc.Kernel(STEP, device="cuda")
    with pytest.raises(emc.ArgumentError, match=r"by name: kernel\(grid, x=\.\.\.\)"):
        emc.Kernel(STEP)(4, np.zeros(4, "u4"))

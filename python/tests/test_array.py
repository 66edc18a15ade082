import copy
import gc
import pickle
from pathlib import Path

import numpy as np
import pytest

import emcompute as emc

ROOT = Path(__file__).parents[2]


def copier(device, source="texture_2d<f32>", target="rgba8unorm", value="textureLoad(source, id.xy, 0).bgra"):
    return emc.Kernel(
        f"""@group(0) @binding(0) var source: {source};
        @group(0) @binding(1) var result: texture_storage_2d<{target}, write>;
        @compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {{
            textureStore(result, id.xy, {value});
        }}""",
        device=device,
    )


def pixels(rng, shape, dtype="u1"):
    return rng.integers(0, 120, shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4"])
def test_every_dtype_round_trips(device, rng, dtype):
    for shape in [(10, 10), (3, 65, 1), (3, 65, 2), (3, 65, 3), (3, 65, 4), (7, 5, 3, 4)]:
        data = pixels(rng, shape, dtype)
        back = emc.Array(data, device=device).numpy()
        assert back.dtype == data.dtype and np.array_equal(back, data)


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ((9,), {}, ("1d", 9, 1, 1, 1)),
        ((9, 4), {}, ("2d", 4, 9, 1, 1)),
        ((9, 4), {"channels": 4}, ("1d", 9, 1, 1, 4)),
        ((5, 9, 3), {"channels": 4}, ("2d", 9, 5, 1, 3)),
        ((7, 5, 9), {}, ("3d", 9, 5, 7, 1)),
        ((7, 5, 3), {"channels": 1}, ("3d", 3, 5, 7, 1)),
        ((6, 9, 2), {"kind": "layered_1d"}, ("layered_1d", 9, 1, 6, 2)),
        ((1, 5, 3), {"kind": "layered_2d"}, ("layered_2d", 3, 5, 1, 1)),
        ((6, 5, 5), {"kind": "cube"}, ("cube", 5, 5, 6, 1)),
        ((12, 5, 5, 4), {"kind": "layered_cube"}, ("layered_cube", 5, 5, 12, 4)),
    ],
)
def test_how_axes_are_read(rng, shape, options, expected):
    data = pixels(rng, shape)
    array = emc.Array(data, **options)
    assert (array.kind, array.width, array.height, array.depth, array.channels) == expected
    assert array.element_count * array.channels == data.size and np.array_equal(array.numpy(), data)


def test_regions_act_as_numpy_views_do(device, rng):
    model = pixels(rng, (5, 6, 7, 3), "u2")
    array = emc.Array(model, device=device)
    keys = [np.s_[1], np.s_[-1, 2:], np.s_[1:3, :4, 2:-1], np.s_[:, 3], np.s_[:, :, 6], np.s_[2, 3, 4], np.s_[4:2], ...]
    for key in keys:
        shape = model[key].shape
        for value in (7, (1, 2, 3), pixels(rng, shape, "u2"), emc.Buffer(pixels(rng, shape, "u2"), device=device)):
            array[key] = value
            model[key] = value
            assert np.array_equal(array[key].numpy(), model[key]) and np.array_equal(array[key].buffer(), model[key])
    for target, source in [(np.s_[1:, 1:], np.s_[:-1, :-1]), (np.s_[0, 0, :5], np.s_[:, 1, 1])]:
        array[target] = array[source]
        model[target] = model[source].copy()
    assert np.array_equal(array.numpy(), model) and np.array_equal(array[1:][2, 1:].copy().numpy(), model[3, 1:])


def test_other_ways_in_and_out(rng):
    data = pixels(rng, (8, 9, 4), "u2")
    for source in (data.astype(">u2"), np.asfortranarray(data), emc.Buffer(data)):
        assert np.array_equal(emc.Array(source).numpy(), data)
    array, out = emc.Array.zeros(data.shape, "u2", normalized=False), np.zeros_like(data)
    array.write_async(data)
    array.read_async(out).wait()
    assert np.array_equal(out, data) and np.array_equal(array.numpy(out[::-1]), data)
    for clone in (copy.copy(array), copy.deepcopy(array), pickle.loads(pickle.dumps(array))):
        assert not clone.normalized and np.array_equal(clone, data)
    region = array[2:]
    del array
    gc.collect()
    assert np.array_equal(region.numpy(), data[2:])


@pytest.mark.parametrize(("given", "wanted"), [(3, 3), (3, 4), (4, 3), (4, 4)])
def test_images_go_straight_to_textures(device, rng, given, wanted):
    source, result = pixels(rng, (3, 65, given)), np.zeros((3, 65, wanted), "u1")
    copier(device)((65, 3), source=source, result=result)
    assert np.array_equal(result[..., :3], source[..., 2::-1])
    assert wanted == 3 or np.all(result[..., 3] == (source[..., 3] if given == 4 else 255))


def test_the_format_follows_the_declaration(device, rng):
    grey, out = pixels(rng, (10, 10)), np.zeros((10, 10), "f4")
    copier(device, "texture_2d<u32>", "r32float", "vec4f(textureLoad(source, id.xy, 0))")(
        (10, 10), source=grey, result=out
    )
    assert np.array_equal(out, grey)
    kernel = copier(device, target="r32float", value="textureLoad(source, id.xy, 0)")
    kernel((10, 10), source=grey, result=out)
    assert np.allclose(out, grey / 255, atol=1e-5)
    assert kernel.bindings["result"].texture == emc.TextureType("2d", "f32", np.dtype("f4"), 1, False, False)


def test_roles_views_and_one_image_as_both(device, rng):
    swap, image = copier(device), pixels(rng, (8, 8, 4))
    expected, start = image.copy(), image.copy()
    swap((4, 4), source=image[::2, ::2], result=image[::2, ::2])
    expected[::2, ::2] = start[::2, ::2][..., [2, 1, 0, 3]]
    swap((8, 8), source=start, result=emc.InputOnly(image))
    swap(0, source=start, result=image)
    assert np.array_equal(image, expected)
    swap((8, 1), source=start, result=emc.OutputOnly(image))
    assert np.array_equal(image[0], start[0][:, [2, 1, 0, 3]]) and not image[1:].any()


def test_a_sequence_keeps_its_arrays(device, rng):
    data, swap = pixels(rng, (8, 8, 4)), copier(device)
    array, sequence = emc.Array.zeros((8, 8, 4), "u1", device=device), emc.Sequence(device)
    sequence.add(swap, (8, 8), source=data, result=array)
    sequence.add(swap, (8, 8), source=array, result=array)
    gc.collect()
    sequence.run(2)
    assert np.array_equal(array.numpy(), data)


SAMPLE = """@group(0) @binding(0) var t: {};
    @group(0) @binding(1) var s: {};
    @group(0) @binding(2) var<storage, read_write> x: array<f32>;
    @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {{ x[id.x] = {}; }}"""


@pytest.mark.parametrize(("address", "padding"), [("clamp", "edge"), ("repeat", "wrap"), ("mirror", "symmetric")])
def test_linear_sampling_interpolates(device, rng, address, padding):
    call = "textureSampleLevel(t, s, vec2(x[id.x], 0.5), 0).r"
    kernel = emc.Kernel(SAMPLE.format("texture_2d<f32>", "sampler", call), device=device)
    table, x = rng.random((1, 10)).astype("f2"), rng.uniform(-0.9, 1.9, 200).astype("f4")
    expected = np.interp(x * 10, np.arange(-10, 20) + 0.5, np.pad(table[0], 10, padding))
    kernel(len(x), t=table, s=pickle.loads(pickle.dumps(emc.Sampler("linear", (address, "clamp")))), x=x)
    assert np.allclose(x, expected, atol=1 / 128)


def test_depths_are_compared():
    call = "textureSampleCompareLevel(t, s, vec2(0.5), x[id.x])"
    kernel = emc.Kernel(SAMPLE.format("texture_depth_2d", "sampler_comparison", call))
    depths = np.full((3, 3), 2**15, "u2")
    for texture, compare, expected in [(depths, "<", [1, 0]), (emc.Array(depths, is_depth=True), ">=", [0, 1])]:
        x = np.array([0.25, 0.75], "f4")
        kernel(2, t=texture, s=emc.Sampler(compare=compare), x=x)
        assert x.tolist() == expected


def test_refusals():
    swap, image = copier(None), np.zeros((4, 4, 4), "u1")
    array, closed = emc.Array(image), emc.Array(image)
    closed.close()
    for error, words, call in [
        (emc.LayoutError, "not float64", lambda: emc.Array(np.zeros((4, 4)))),
        (emc.LayoutError, "4 channels, not 2", lambda: emc.Array(image, channels=2)),
        (emc.LayoutError, "1 axes", lambda: emc.Array(image, kind="1d")),
        (emc.ArgumentError, "layered_2d", lambda: emc.Array(image, kind="stack")),
        (emc.ArgumentError, "zero", lambda: emc.Array.zeros((0, 4, 4), kind="cube")),
        (emc.ArgumentError, "square", lambda: emc.Array.zeros((6, 4, 5), kind="cube")),
        (emc.UnsupportedError, "device allows", lambda: emc.Array.zeros((1, 2**24))),
        (emc.ArgumentError, "no step", lambda: array[::2]),
        (emc.OutOfRangeError, "range", lambda: array[4]),
        (emc.LayoutError, "300", lambda: array.fill(300)),
        (emc.LayoutError, "does not match", lambda: array.numpy(image[1:])),
        (emc.ArgumentError, "'mirror'", lambda: emc.Sampler(address="wrap")),
        (emc.ArgumentError, "region", lambda: swap(1, source=array[1:], result=image)),
        (emc.HandleError, "array", lambda: swap(1, source=closed, result=image)),
        (emc.LayoutError, "`source`.*float64", lambda: swap(1, source=image / 255, result=image)),
        (emc.LayoutError, "`result`.*f32", lambda: swap(1, source=image, result=image.astype("f4"))),
        (emc.ArgumentError, "read-only", lambda: swap(1, source=image, result=np.broadcast_to(image, image.shape))),
        (emc.ArgumentError, "emcompute.Array", lambda: swap.launch_async(1, source=array, result=image)),
        (emc.ArgumentError, "Array for `result`", lambda: emc.Sequence().add(swap, 1, source=array, result=image)),
    ]:
        with pytest.raises(error, match=words):
            call()


def test_the_example(run_python, tmp_path):
    pytest.importorskip("PIL")
    done = run_python((ROOT / "python/examples/resample_volume.py").read_text(encoding="utf-8"))
    assert done.returncode == 0 and (tmp_path / "volume.png").exists(), done.stderr


def test_a_single_element_makes_no_array():
    with pytest.raises(emc.ArgumentError, match="single element"):
        emc.Array(np.zeros((2, 2), "f4"))[0, 0].copy()

import importlib.metadata
import importlib.resources
import sys

import numpy as np
import pytest
from kernels import STEP

import emcompute as emc

MAIN = "import runpy; runpy.run_module('emcompute', run_name='__main__')"


def test_the_package_is_typed_and_versioned():
    assert importlib.resources.files("emcompute").joinpath("py.typed").is_file()
    assert emc.__version__ == importlib.metadata.version("emcompute")
    assert len(set(emc.__all__)) == len(emc.__all__)


def test_listing(run_python):
    done = run_python(MAIN)
    assert done.returncode == 0
    assert all(f"{info.index}: {info.name}" in done.stdout for info in emc.devices())


@pytest.mark.skipif(sys.platform != "linux", reason="hides the drivers from Linux's loaders")
def test_with_no_device_it_says_what_to_install(run_python):
    hidden = dict.fromkeys(["VK_ICD_FILENAMES", "VK_DRIVER_FILES", "__EGL_VENDOR_LIBRARY_FILENAMES"], "none.json")
    done = run_python(MAIN, EMCOMPUTE_DEVICE="", **hidden)
    assert done.returncode == 1 and "install" in done.stderr and "Traceback" not in done.stderr


def test_an_entry_of_the_list_always_means_the_same_device(device):
    info = device.info
    with emc.get_device(info) as same:
        assert same is device is emc.get_device(info.index)
    assert info == emc.devices()[info.index] and info.name in repr(device)


def test_options(device):
    with emc.Device(device.info, baseline=True, limits={"storage_binding_bytes": 1 << 20}) as own:
        assert own.info.limits.storage_binding_bytes == 1 << 20 and not own.info.features
        with pytest.raises(emc.HandleError, match="another device"):
            emc.Kernel(STEP, device=own)(1, x=emc.Buffer.zeros(1, "u4", device))
    assert "closed" in repr(own)
    with pytest.raises(emc.HandleError):
        own.wait()
    assert emc.Device(backend=device.info.backend).info.backend == device.info.backend


@pytest.mark.parametrize(
    "options",
    [
        {"which": 99},
        {"which": -1},
        {"which": "gpu"},
        {"which": 0, "backend": "vulkan"},
        {"backend": "cuda"},
        {"memory_budget": 0},
        {"memory_budget": 1.5},
        {"limits": {"speed": 1}},
        {"limits": {"buffer_bytes": -1}},
        {"limits": {"storage_bindings": 2**31}},
    ],
)
def test_bad_options(options):
    with pytest.raises(emc.Error):
        emc.Device(**options)


def test_trim_gives_memory_back():
    with emc.Device() as device:
        x = np.zeros(1 << 20, "u4")
        emc.Kernel(STEP, device=device)(len(x), x=x)
        before = device.memory_use()
        emc.trim()
        after = device.memory_use()
    assert after.device_bytes + after.staging_bytes < before.device_bytes + before.staging_bytes


def test_the_log_goes_to_logging(caplog):
    with caplog.at_level("INFO", "emcompute"):
        name = emc.Device().info.name
    assert any(record.levelname == "INFO" and name in record.message for record in caplog.records)
    with caplog.at_level("DEBUG", "emcompute"):
        emc.Kernel(STEP + "// not in the cache")
    assert any(record.levelname == "DEBUG" for record in caplog.records)


def test_options_of_the_wrong_type():
    with pytest.raises(emc.ArgumentError, match="`backend`.*'vulkan'"):
        emc.Device(backend=["vulkan"])
    with pytest.raises(emc.ArgumentError, match="`limits`"):
        emc.Device(limits=5)


def test_matrix_shapes_say_which_products_compile(device):
    source = """var<storage, read_write> x: array<f32>;
    @compute @workgroup_size(64) fn main() {
        let a = coopLoad<coop_mat8x8<f32, A>>(&x[0]);
        let b = coopLoad<coop_mat8x8<f32, B>>(&x[0]);
        coopStore(coopMultiplyAdd(a, b, coop_mat8x8<f32, C>()), &x[0]);
    }"""
    if emc.MatrixShape(8, 8, 8, "f32", "f32") in device.info.matrix_shapes:
        assert emc.Kernel(source, device=device).bindings["x"].written
    else:
        with pytest.raises(emc.UnsupportedError, match="`matrix_shapes`"):
            emc.Kernel(source, device=device)

import pickle
import subprocess

import numpy as np
import pytest

import emcompute as emc

SCALE = """#version 450
layout(local_size_x = 64) in;
layout(constant_id = 0) const float OFFSET = 0;
layout(binding = 0) buffer X { float x[]; };
layout(push_constant) uniform Scale { float scale; };
void main() { x[gl_GlobalInvocationID.x] = scale * x[gl_GlobalInvocationID.x] + OFFSET; }
"""


@pytest.fixture
def module(tmp_path):
    (tmp_path / "scale.comp").write_text(SCALE)
    subprocess.run(["glslangValidator", "-V", "scale.comp", "-o", "scale.spv"], cwd=tmp_path, check=True)
    return tmp_path / "scale.spv"


def test_a_path_or_bytes_runs_and_pickles(module, device):
    kernels = [emc.Kernel(source, constants={"OFFSET": 1}, device=device) for source in (module, module.read_bytes())]
    module.unlink()
    for kernel in [*kernels, *pickle.loads(pickle.dumps(kernels))]:
        x = np.arange(100, dtype=np.float32)
        kernel(len(x), x=x, scale=2.0)
        np.testing.assert_array_equal(x, 2 * np.arange(100) + 1)


def test_refusals(module):
    with pytest.raises(emc.ShaderError, match="glslangValidator -V"):
        emc.Kernel(module.with_suffix(".comp"))
    with pytest.raises(emc.ShaderError, match="pass a Path"):
        emc.Kernel(str(module))
    with pytest.raises(emc.ShaderError, match="not SPIR-V"):
        emc.Kernel(b"")
    with pytest.raises(emc.ShaderError, match=r"no specialisation constant `SHIFT`.*`OFFSET`"):
        emc.Kernel(module, constants={"SHIFT": 1})

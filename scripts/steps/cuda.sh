# Shares memory with CUDA C, PyTorch, CuPy and JAX. It needs an NVIDIA GPU, nvcc, and a python3 that has those packages,
# with pytest and cffi.
step_cuda() {
    command -v nvcc >/dev/null || fail "this step needs an NVIDIA GPU and CUDA's nvcc"
    need_python_tools
    rm -rf build/cuda
    with_venv .venv maturin build --locked --profile dev --out build/cuda
    python3 -m zipfile --extract build/cuda/*.whl build/cuda
    PYTHONPATH=$PWD/build/cuda python3 -m pytest -q tests/cuda

    build_with_cmake . build/test "${cmake_options[@]}"
    nvcc -Werror all-warnings -Iinclude tests/cuda/from_c.cu -Lbuild/test/lib -lemcompute -o build/cuda/from_c
    LD_LIBRARY_PATH=build/test/lib build/cuda/from_c
}

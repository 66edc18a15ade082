"""Long kernels on both sides, on streams other than the default, with no waits in the tests."""

import time

import cupy
import numpy as np
import pytest
import torch

import emcompute as emc
import emcompute.numpy as xp

SIZE = 2**21
# About 50 ms on either side.
CYCLES, ROUNDS = 100_000_000, 150_000
SLOW = """var<storage, read_write> x: array<f32>;
var<uniform> rounds: u32;
@compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) {
    var state = id.x;
    for (var turn = 0u; turn < rounds; turn++) { state = (state ^ (state >> 7u)) * 747796405u + 1u; }
    x[id.x] = 2.0 * x[id.x] + select(0.0, 1e-30, state == 0u);
}"""


@pytest.fixture(scope="module")
def slow():
    kernel = emc.Kernel(SLOW)
    return lambda x, rounds=ROUNDS: kernel(SIZE, x=x, rounds=rounds)


@pytest.fixture(params=["default", "side"])
def stream(request):
    with torch.cuda.stream(torch.cuda.Stream() if request.param == "side" else torch.cuda.default_stream()):
        yield


def slowly_add_one(theirs):
    torch.cuda._sleep(CYCLES)
    theirs += 1


@pytest.mark.parametrize("consume", [torch.from_dlpack, lambda x: torch.as_tensor(x, device="cuda")])
def test_cuda_waits_for_our_kernel(slow, stream, consume):
    ours = xp.ones(SIZE, dtype="f4")
    slow(ours)
    assert consume(ours).sum(dtype=torch.float64) == 2 * SIZE


def test_a_stream_that_is_made_afterwards_waits_too(slow):
    ours = xp.ones(SIZE, dtype="f4")
    slow(ours, 4 * ROUNDS)
    theirs = cupy.asarray(ours)
    with cupy.cuda.Stream(non_blocking=True):
        assert (theirs.get() == 2).all()


@pytest.mark.parametrize("owner", ["ours", "theirs"])
def test_the_sides_take_turns_and_the_host_waits_for_neither(slow, stream, owner):
    theirs = torch.from_dlpack(xp.ones(SIZE, dtype="f4")) if owner == "ours" else torch.ones(SIZE, device="cuda")

    def take_turns():
        start = time.perf_counter()
        for _ in range(3):
            slowly_add_one(theirs)
            slow(theirs)
        queued = time.perf_counter() - start
        return theirs.unique().tolist(), queued / (time.perf_counter() - start)

    assert take_turns()[0] == [22]
    values, share = take_turns()
    assert values == [190] and share < 0.5


def test_we_wait_for_cudas_writes_to_our_memory(stream):
    ours = xp.zeros(SIZE, dtype="f4")
    slowly_add_one(torch.from_dlpack(ours))
    assert float(ours.sum()) == SIZE


def test_a_copy_waits_for_its_producer_and_holds_off_later_writes(slow, stream):
    theirs = torch.zeros(SIZE, device="cuda")
    slow(xp.zeros(SIZE, dtype="f4"))
    slowly_add_one(theirs)
    ours = xp.asarray(theirs)
    theirs.fill_(5)
    assert (np.asarray(ours) == 1).all()


def test_freed_memory_is_not_reused_under_cudas_kernels(stream):
    theirs = torch.from_dlpack(xp.full(SIZE, 3, dtype="f4"))
    torch.cuda._sleep(CYCLES)
    total = theirs.sum(dtype=torch.float64)
    del theirs
    others = [xp.full(SIZE, 9, dtype="f4") for _ in range(4)]
    xp.evaluate(*others)
    assert total == 3 * SIZE


def test_a_wgsl_kernel_is_a_step_of_a_training_loop(stream):
    sources = {"forward": "x[id.x] * x[id.x] * x[id.x]", "backward": "3.0 * x[id.x] * x[id.x] * y[id.x]"}
    kernels = {
        name: emc.Kernel(f"""var<storage, read> x: array<f32>; var<storage, read_write> y: array<f32>;
            @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{ y[id.x] = {value}; }}""")
        for name, value in sources.items()
    }

    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            y = xp.empty(x.shape, dtype="f4")
            kernels["forward"](x.numel(), x=x.detach(), y=y)
            return torch.from_dlpack(y)

        @staticmethod
        def backward(context, gradient):
            gradient = gradient.clone()
            kernels["backward"](gradient.numel(), x=context.saved_tensors[0].detach(), y=gradient)
            return gradient

    def train(cube):
        torch.manual_seed(1)
        layer, data = torch.nn.Linear(32, 16).cuda(), torch.randn(256, 32, device="cuda")
        optimiser = torch.optim.SGD(layer.parameters(), lr=0.05)
        for _ in range(30):
            optimiser.zero_grad()
            (cube(layer(data)) - 1).square().mean().backward()
            optimiser.step()
        return layer.weight

    assert torch.allclose(train(Cube.apply), train(lambda x: x**3), atol=1e-4)


def test_a_failed_cuda_assertion_is_an_error_and_no_hang(run_python):
    done = run_python("""
        import numpy as np, torch, emcompute as emc, emcompute.numpy as xp
        ours, stray = xp.ones(4), torch.tensor([9], device="cuda")
        theirs = torch.from_dlpack(ours)
        theirs[stray - 9], np.asarray(ours)
        torch.cuda._sleep(400_000_000)
        theirs[stray]
        try:
            np.asarray(ours)
        except emc.Error as error:
            print(error)
    """)
    assert "CUDA failed" in done.stdout and done.returncode == 0, done.stderr

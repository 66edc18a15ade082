import hashlib
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from test_examples import ROOT

import emcompute as emc

SCALE = """
@group(0) @binding(0) var<storage, read> a: array<u32>;
@group(0) @binding(1) var<storage, read_write> out: array<u32>;
@group(0) @binding(2) var<uniform> scale: u32;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) { out[id.x] = a[id.x] * scale; }"""


class Triple:
    """A job of 1000 items in ten batches."""

    def __init__(self):
        self.x = np.arange(1000, dtype="u4")
        self.kernel = emc.Kernel(SCALE)
        self.parts = []

    def encode(self, span):
        n = span.stop - span.start
        return self.kernel.bind(n, a=self.x[span], out=emc.Output(n, "u4"), scale=3)

    def decode(self, span, outputs):
        assert span.start == sum(map(len, self.parts))
        self.parts.append(outputs["out"])

    def cpu(self, span):
        return {"out": self.x[span] * 3}

    def run(self, **options):
        usual = {"item_sizes": [4] * 1000, "encode": self.encode, "decode": self.decode, "batch_bytes": 400}
        return emc.run_job(**{**usual, **options})

    def check(self):
        np.testing.assert_array_equal(np.concatenate(self.parts), self.x * 3)


@pytest.fixture
def job():
    return Triple()


def test_a_job_and_its_report(job, device):
    report = job.run(devices=[device], label="triple")
    job.check()
    assert (report.label, report.done, report.left) == ("triple", slice(0, 1000), slice(1000, 1000))
    assert [batch.span for batch in report.batches] == [slice(at, at + 100) for at in range(0, 1000, 100)]
    for batch in report.batches:
        assert (batch.device, batch.reason, batch.bytes) == (0, "device_free", 804)
        assert device.info.name in batch.device_name and 0 < batch.run < report.elapsed


def test_devices_share_a_job_and_callbacks_stay_on_the_calling_thread(job):
    team, threads = [emc.Device(), *emc.devices()], set()
    report = job.run(devices=team, progress=lambda _: threads.add(threading.get_ident()))
    job.check()
    assert {batch.device for batch in report.batches} == set(range(len(team)))
    assert threads == {threading.get_ident()}


def test_kept_outputs_stay_valid_when_pinned_memory_is_reused(job):
    job.x = np.arange(500_000, dtype="u4")
    assert len(job.run(item_sizes=np.broadcast_to(4, 500_000), batch_bytes=100_000).batches) == 20
    job.check()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({}, "small_job"),
        ({"mode": "cpu_only"}, "cpu_only"),
        ({"min_gpu_bytes": 0}, "device_free"),
        ({"mode": "prefer_gpu"}, "device_free"),
        ({"mode": "gpu_only"}, "device_free"),
    ],
)
def test_modes(job, options, reason):
    assert {batch.reason for batch in job.run(cpu=job.cpu, **options).batches} == {reason}
    job.check()


@pytest.mark.parametrize("sizes", [np.full(1000, 4, "u2"), np.full(2000, 4)[::2], iter([4] * 1000), range(1000)])
def test_sizes_come_in_any_sequence(job, sizes):
    job.run(item_sizes=sizes, batch_bytes=100_000)
    job.check()


def test_no_items(job):
    assert job.run(item_sizes=[]).batches == () and not job.parts


def test_a_budget_halves_batches(job):
    report = job.run(item_sizes=[1] * 1000, budget=4000)
    job.check()
    assert report.batches[0].reason == "halved" and max(batch.bytes for batch in report.batches) <= 500
    with pytest.raises(emc.OutOfMemoryError, match="no batch can hold item 0"):
        job.run(budget=8)


def test_outputs_have_their_shapes_and_inputs_stay_as_they_were(rng):
    kernel = emc.Kernel("""
        struct Pair { sum: f32, index: u32 }
        @group(0) @binding(0) var<storage, read_write> points: array<vec2f>;
        @group(0) @binding(1) var<storage, read_write> pairs: array<Pair>;
        @group(0) @binding(2) var<storage, read_write> spare: array<f32>;
        @group(0) @binding(3) var<storage, read> weights: array<f32>;
        @compute @workgroup_size(64)
        fn main(@builtin(global_invocation_id) id: vec3u) {
            spare[id.x] += points[id.x].x * weights[1];
            pairs[id.x] = Pair(spare[id.x] + points[id.x].y, id.x);
            points[id.x] = points[id.x].yx;
        }""")
    points = np.asfortranarray(rng.integers(0, 99, (300, 2)), "f4")
    before, weights, seen = points.copy(), emc.Buffer(np.float32([0, 2])), []

    def encode(span):
        return kernel.bind(100, points=points[span], pairs=emc.Output(100), spare=emc.Scratch(100), weights=weights)

    def decode(span, outputs):
        seen.append(list(outputs))
        np.testing.assert_array_equal(outputs["points"], before[span, ::-1])
        np.testing.assert_array_equal(outputs["pairs"]["sum"], before[span] @ [2, 1])

    emc.run_job([8] * 300, encode, decode, batch_bytes=800)
    assert seen == [["points", "pairs"]] * 3
    np.testing.assert_array_equal(points, before)


@pytest.mark.parametrize("kind", [ValueError, KeyboardInterrupt, emc.OutOfMemoryError])
@pytest.mark.parametrize("stage", ["encode", "decode", "cpu", "progress"])
def test_an_exception_ends_the_job_and_says_what_is_left(job, stage, kind, capfd):
    error = kind("mine")

    def failing(first, *rest):
        if getattr(first, "span", first).start == 900:
            raise error
        return None if stage == "progress" else getattr(job, stage)(first, *rest)

    with pytest.raises(kind) as caught:
        job.run(**{stage: failing})
    assert caught.value is error and caught.traceback[-1].name == "failing"
    job.run(span=error.job_report.left)
    job.check()
    assert capfd.readouterr() == ("", "")


def test_progress_cancels(job):
    with pytest.raises(emc.CancelledError, match=r"items 0\.\.300 of 0\.\.1000 done") as caught:
        job.run(progress=lambda batch: batch.span.stop == 300)
    assert caught.value.job_report.done == slice(0, 300)


def test_a_progress_bar(job, capsys):
    job.run(progress=True, label="triple")
    job.check()
    assert "triple: 100%" in capsys.readouterr().err


def test_the_fallback_does_not_hide_an_error_in_the_wgsl(job):
    with pytest.raises(emc.ShaderError, match="oops"):
        job.run(encode=lambda _: emc.Kernel("fn oops(").bind(1), cpu=job.cpu)
    assert not job.parts


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"item_sizes": 1000}, emc.ArgumentError, "one integer for each"),
        ({"item_sizes": [1.5]}, emc.ArgumentError, "float64"),
        ({"item_sizes": [[1], [1, 2]]}, emc.ArgumentError, "one integer for each"),
        ({"item_sizes": [4, -4]}, emc.ArgumentError, "item 1 has a size of -4"),
        ({"item_sizes": [4, 2**40]}, emc.UnsupportedError, "item 1 has"),
        ({"mode": "gpu"}, emc.ArgumentError, "gpu_only"),
        ({"mode": "cpu_only"}, emc.ArgumentError, "no `cpu`"),
        ({"budget": 0}, emc.ArgumentError, "budget"),
        ({"budget": -1}, emc.ArgumentError, "budget"),
        ({"devices": []}, emc.ArgumentError, "at least one"),
        ({"span": slice(0, 1001)}, emc.OutOfRangeError, "outside"),
        ({"span": slice(-5, None)}, emc.OutOfRangeError, "negative"),
        ({"span": range(0, 10, 2)}, emc.ArgumentError, "consecutive"),
        ({"decode": None}, emc.ArgumentError, "`decode` must be a function"),
        ({"encode": lambda _: None}, emc.ArgumentError, "kernel.bind"),
        ({"cpu": lambda _: np.zeros(100)}, emc.ArgumentError, "must return a dict"),
    ],
)
def test_refusals(job, options, kind, words):
    with pytest.raises(kind, match=words):
        job.run(**options)
    assert not job.parts


@pytest.mark.parametrize(
    ("out", "kind", "words"),
    [
        (emc.Output(1, "f4"), emc.LayoutError, "float32"),
        (emc.OutputOnly(np.zeros(1, "u4")), emc.ArgumentError, "Output"),
    ],
)
def test_a_wrong_output_is_refused(job, out, kind, words):
    with pytest.raises(kind, match=words):
        job.run(encode=lambda span: job.kernel.bind(1, a=job.x[span], out=out, scale=3))


@pytest.mark.parametrize("work", [1, 400_000], ids=["in-callbacks", "in-the-kernel"])
def test_ctrl_c_ends_a_job(run_python, work):
    done = run_python(f"""
        import os, signal, threading
        import numpy as np, emcompute as emc
        signal.signal(signal.SIGINT, signal.default_int_handler)
        kernel = emc.Kernel('''
            @group(0) @binding(0) var<storage, read_write> out: array<atomic<u32>>;
            @compute @workgroup_size(64) fn main() {{ atomicAdd(&out[0], 1u); }}''')
        for delay in (0.05, 0.061, 0.072):
            decoded = []
            try:
                threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
                emc.run_job(np.broadcast_to(4, 10**6), lambda _: kernel.bind({work}, out=emc.Output(1)),
                            lambda span, _: decoded.append(span), batch_bytes=4)
            except KeyboardInterrupt:
                print([span.start for span in decoded] == list(range(len(decoded))))""")
    assert (done.stdout.split(), done.stderr, done.returncode) == (["True"] * 3, "", 0)


@pytest.mark.parametrize("chosen", ["", "no such device"])
def test_the_example_hashes_a_real_file(chosen):
    path = ROOT / "include/emcompute.h"
    command = [sys.executable, ROOT / "python/examples/sha256_lines.py", path]
    environment = {**os.environ, "EMCOMPUTE_DEVICE": chosen}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert done.stdout.split() == [hashlib.sha256(line).hexdigest() for line in path.read_bytes().splitlines()]
    assert done.stderr.endswith("on CPU\n") == bool(chosen)


def test_sizes_may_be_the_values_of_a_dict():
    spans = []
    emc.run_job({"a": 4, "b": 8}.values(), print, print, spans.append, "cpu_only")
    assert (spans[0].start, spans[-1].stop) == (0, 2)

"""Checked kernels, printing, timed events and the profile."""

import copy
import json
import pickle
import time

import numpy as np
import pytest
from kernels import STEP, over

import emcompute as emc

SAY = over("array<u32>", 'debugPrintf("größe %u", x[i]);')


@pytest.fixture
def lines():
    received = []
    emc.set_print_callback(received.append)
    yield received
    emc.set_print_callback(None)


@pytest.mark.parametrize(
    ("body", "what"),
    [
        ("x[i + 1] = 9;", "write of `x`: index 8, length 8"),
        ("if x[6 - i32(i)] == 99 { x[i] = 1; }", "read of `x`: index -1, length 8"),
        ("tile[i] = x[i];", "write of `tile`: index 7, length 7"),
        ("var near: array<u32, 7>; x[i] = near[i];", "read of `near`: index 7, length 7"),
        ("x[i] = 9 % (7 - i);", "division by zero"),
    ],
)
def test_planted_faults(device, body, what):
    source = over("array<u32>", body, "var<workgroup> tile: array<u32, 7>;")
    kernel, x = emc.Kernel(source, device=device, checked=True), np.arange(8, dtype="u4")
    message = rf"^wgsl:4:\d+: .*{what}, in invocation \(7, 0, 0\) of `main`; 1 fault"
    with pytest.raises(emc.KernelFaultError, match=message):
        kernel(8, x=x)
    with pytest.raises(emc.KernelFaultError, match=message):
        kernel.launch_async(8, x=x).wait()
    assert x.tolist() == list(range(8))
    buffer = emc.Buffer(x, device=device)
    kernel(8, x=buffer)
    # A read gives the fault only if the kernel writes to the buffer.
    with pytest.raises(emc.KernelFaultError, match=message):
        buffer.numpy() if kernel.bindings["x"].written else device.wait()


def test_copies_of_a_kernel_stay_checked():
    for duplicate in (copy.copy, copy.deepcopy, lambda kernel: pickle.loads(pickle.dumps(kernel))):
        x = np.zeros(2, "u4")
        with pytest.raises(emc.KernelFaultError):
            duplicate(emc.Kernel(STEP, checked=True))(3, x=x)
        duplicate(emc.Kernel(STEP))(emc.Groups(1), x=x)
        assert x.tolist() == [1, 1]


def test_the_environment_checks_every_kernel(run_python):
    script = f"import emcompute as emc\nemc.Kernel({STEP!r})(3, x=bytearray(8))"
    assert "KernelFaultError: wgsl:4:" in run_python(script, EMCOMPUTE_CHECK="1").stderr


def test_lines_go_to_sys_stderr(device, capsys):
    emc.Kernel(SAY, device=device)(1, x=np.array([5], "u4"))
    assert capsys.readouterr() == ("", "größe 5\n")


def test_lines_go_to_the_callback_by_the_time_a_wait_returns(device, lines):
    say, x = emc.Kernel(SAY, device=device), np.array([1], "u4")
    say.launch_async(1, x=x).wait()
    assert lines == ["größe 1"]
    say(1, x=emc.Buffer(x + 1, device=device))
    device.wait()
    assert lines[1:] == ["größe 2"]
    with pytest.raises(emc.ArgumentError, match="callable"):
        emc.set_print_callback("file.txt")


def test_a_callback_may_use_the_library_or_raise(lines, capsys):
    def callback(line):
        lines.append(emc.Buffer([len(line)], "u4")[0])
        raise ValueError("planted")

    emc.set_print_callback(callback)
    with pytest.raises(emc.KernelFaultError, match="index 2"):
        emc.Kernel(SAY, checked=True)(3, x=np.zeros(2, "u4"))
    assert lines == [7] * 3 and capsys.readouterr().err.count("ValueError: planted") == 3


def test_timed_events(device):
    before = time.perf_counter()
    with device.event(timed=True) as start:
        pass
    time.sleep(0.05)
    assert 0.045 < device.event(timed=True).since(start) < (time.perf_counter() - before) * 1.05
    for wrong in (device.event(), 0.0):
        with pytest.raises(emc.ArgumentError):
            device.event(timed=True).since(wrong)


def test_the_profile_can_be_read_while_the_process_runs(run_python, tmp_path):
    script = f"""import pathlib, time, emcompute as emc
emc.Kernel({STEP!r})(2000, x=bytearray(8000))
while "download" not in (so_far := pathlib.Path("trace.json").read_text()):
    time.sleep(0.01)
print(so_far)"""
    done = run_python(script, EMCOMPUTE_PROFILE="trace.json")
    whole = (tmp_path / "trace.json").read_text()
    assert done.returncode == 0 and whole.startswith(done.stdout[:-1]), done.stderr
    entries = {entry.get("name"): entry for entry in json.loads(whole)}
    assert entries["download"]["args"]["bytes"] == 8000 and entries["kernel main"]["dur"] > 0

"""Signals, the GIL, fork and exit. Each runs in an interpreter of its own."""

import os
import textwrap

import pytest
from kernels import SLOW, STEP

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and fork")

PRELUDE = f"""
import os, signal, sys, threading, time
import numpy as np
import emcompute as emc

SLOW, STEP = {SLOW!r}, {STEP!r}
signal.signal(signal.SIGINT, signal.default_int_handler)

def long_launch():
    '''A kernel, and a grid that takes it a second or so.'''
    kernel, x, n = emc.Kernel(SLOW), np.zeros(64, "u4"), 64
    def seconds():
        start = time.perf_counter()
        kernel(n, x=x)
        return time.perf_counter() - start
    while (taken := min(seconds() for _ in range(3))) < 0.02:
        n *= 2
    return kernel, int(n / taken)

def signal_soon(number=signal.SIGINT):
    # The timer's thread needs the GIL, so this also shows that the call has released it.
    threading.Timer(0.05, os.kill, (os.getpid(), number)).start()
"""


@pytest.fixture
def run(run_python):
    def run(script, first=""):
        done = run_python(first + PRELUDE + textwrap.dedent(script))
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    return run


IMPORT_ON_A_THREAD = (
    "import threading; t = threading.Thread(target=__import__, args=['emcompute']); t.start(); t.join()"
)


@pytest.mark.parametrize("first", ["", IMPORT_ON_A_THREAD], ids=["imported-on-main", "imported-on-a-thread"])
def test_ctrl_c_ends_a_call_and_nothing_is_written_later(run, first):
    script = """
        kernel, n = long_launch()
        x = np.zeros(64, "u4")
        try:
            signal_soon()
            kernel(n, x=x)
        except KeyboardInterrupt:
            emc.get_device().wait()
            print("untouched" if not x.any() else "written")
        kernel(64, x=x)
        assert x.all()"""
    assert run(script, first) == "untouched"


def test_any_signal_handler_can_end_a_wait(run):
    script = """
        kernel, n = long_launch()
        x = np.zeros(64, "u4")
        signal.signal(signal.SIGTERM, lambda *_: sys.exit("stop"))
        event = kernel.launch_async(n, x=x)
        try:
            signal_soon(signal.SIGTERM)
            event.wait()
        except SystemExit as stop:
            print(stop, event.done())
        signal.signal(signal.SIGINT, lambda *_: print("noted"))
        signal_soon()
        event.wait()
        assert x.all()"""
    assert run(script) == "stop False\nnoted"


def test_no_interrupt_is_lost_among_short_calls(run):
    script = """
        import logging
        logging.getLogger("emcompute").setLevel("DEBUG")
        kernel, x = emc.Kernel(STEP), np.zeros(64, "u4")
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for attempt in range(100):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.001 + attempt * 1e-5)
                deadline = time.monotonic() + 10
                while time.monotonic() < deadline:
                    kernel(64, x=emc.Buffer(x))
                    kernel.launch_async(64, x=x).wait()
                sys.exit("lost")
            except KeyboardInterrupt:
                emc.get_device().wait()
        print("all seen")"""
    assert run(script) == "all seen"


def test_exit_with_work_under_way(run):
    script = """
        import logging
        logging.getLogger("emcompute").setLevel("DEBUG")
        kernel, started = emc.Kernel(STEP), threading.Barrier(4)
        def forever(make):
            started.wait()
            while True:
                kernel(1 << 16, x=make(1 << 16, "u4"))
                emc.Kernel(STEP + f"// {time.time()}")
        for make in (np.zeros, emc.pinned, emc.Buffer.zeros):
            threading.Thread(target=forever, args=[make], daemon=True).start()
        started.wait()
        time.sleep(0.2)
        kept = emc.Device(), emc.pinned(100), emc.register(np.zeros(4096))
        for _ in range(8):
            kernel.launch_async(1 << 22, x=np.zeros(1 << 22, "u4"))
        print("leaving")"""
    assert run(script) == "leaving"


def test_fork(run):
    script = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        def in_child(work):
            sys.stdout.flush()
            if (pid := os.fork()) == 0:
                try:
                    work()
                except emc.NoDeviceError as error:
                    print("spawn" in str(error))
                sys.exit()
            assert os.waitpid(pid, 0)[1] == 0
        def step():
            x = np.ones(1, "u4")
            emc.Kernel(STEP)(1, x=x)
            print(x[0])

        in_child(step)
        step()
        kept = emc.Buffer.zeros(4), emc.pinned(4), emc.Kernel(STEP).launch_async(1, x=np.ones(1, "u4"))
        in_child(step)
        step()"""
    assert run(script).split() == ["4", "4", "True", "4"]


def test_a_signal_handler_closes_a_registration_that_is_in_use(run_python):
    done = run_python("""
        import signal, numpy as np, emcompute as emc
        kernel = emc.Kernel('''@group(0) @binding(0) var<storage, read_write> x: array<f32>;
            @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
                for (var k = 0; k < 40; k++) { x[id.x] = sqrt(x[id.x]) + 1.0; } }''')
        x = np.zeros(1 << 22, "f4")
        for _ in range(2):
            registration = emc.register(x)
            kernel(len(x), x=x)
            def clean_up(*_):
                registration.close()
                raise KeyboardInterrupt
            signal.signal(signal.SIGALRM, clean_up)
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.005)
                while True:
                    kernel(len(x), x=x)
            except KeyboardInterrupt:
                print(registration.closed)
        """)
    assert done.stdout.split() == ["True", "True"], done.stderr

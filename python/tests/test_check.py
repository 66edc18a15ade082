import sys

import numpy as np
import pytest

import emcompute as emc
from emcompute import _check, _check_parts
from emcompute.__main__ import main

CHECK = """
    import runpy, sys
    sys.argv[1:] = ["check"]
    runpy.run_module("emcompute", run_name="__main__")"""


def test_a_working_device_passes(device, run_python):
    done = run_python(CHECK, EMCOMPUTE_DEVICE=str(device.info.index))
    assert done.returncode == 0, done.stdout + done.stderr
    for wanted in emc.__version__, f"tested      {device.info}", device.info.driver, "KiB in", "6 of 6 parts passed":
        assert wanted in done.stdout


def test_a_missing_device_fails(run_python):
    done = run_python(CHECK, EMCOMPUTE_DEVICE="no such device")
    assert done.returncode == 1 and "device      FAILED" in done.stdout and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("part", "owner", "name", "wrong"),
    [
        ("kernels", _check_parts, "FLOATS", _check_parts.FLOATS.replace("sin", "cos")),
        ("transfers", emc.Buffer, "fill", lambda buffer, value: None),
        ("chains", emc.Chain, "filter", lambda chain, expression: chain),
        ("tensors", emc.numpy, "exp", emc.numpy.exp2),
        ("textures", _check_parts, "Sampler", lambda _, address: emc.Sampler("linear", address="clamp")),
        ("round trip", _check_parts, "INCREMENT", _check_parts.INCREMENT.replace("1u", "2u")),
    ],
    ids=list(_check_parts.PARTS),
)
def test_a_wrong_result_fails_its_part_and_the_next_still_runs(part, owner, name, wrong, monkeypatch, capsys):
    monkeypatch.setattr(owner, name, wrong)
    monkeypatch.setattr(_check, "PARTS", {part: _check_parts.PARTS[part], "next": lambda device: None})
    monkeypatch.setattr(sys, "argv", ["emcompute", "check"])
    assert main() == 1
    printed = capsys.readouterr().out
    assert f"{part:<11} FAILED WrongResult" in printed and "next        ok" in printed and "1 of 2 parts" in printed


def test_nan_is_a_wrong_result():
    with pytest.raises(_check_parts.WrongResult, match="1 of 2 differ; element 1 is nan"):
        _check_parts.compare("floats", [1, np.nan], [1, 2], 0.1)

"""Seeded programs that run as the same text on NumPy and on tensors, with aliasing views and writes between steps."""

import os
import random

import numpy as np
import pytest

import emcompute as emc
import emcompute.numpy as xp

FIRST, END = map(int, os.environ.get("EMCOMPUTE_TEST_SEEDS", "0..6").split(".."))
DTYPES = ["bool", "uint8", "int16", "int32", "int64", "float32", "float64"]
SHAPES = [(5, 7), (3, 4, 6), (40, 33), (2, 900), (700, 3), (2, 3, 2, 5), (19,), (4, 0, 3), (2, 30_000)]


class Writer:
    """Writes each line after running those before it on NumPy, so that it knows the shapes."""

    def __init__(self, seed):
        self.random, data = random.Random(seed), np.random.default_rng(seed)
        shape = self.random.choice(SHAPES)
        self.start = {name: data.integers(-4, 5, shape).astype(self.random.choice(DTYPES)) for name in "abc"}
        self.arrays = {name: array.copy() for name, array in self.start.items()}

    def value(self, text):
        return eval(text, {"xp": np}, self.arrays)

    def window(self, extent, count):
        step = self.random.choice([1, 1, 2]) if 2 * count <= extent else 1
        low = self.random.randint(0, extent - max((count - 1) * step + 1, 0))
        return f"{low}:{low + count * step}:{step}"

    def view(self):
        text = self.random.choice(list(self.arrays))
        shape = self.value(text).shape
        if self.random.random() < 0.6:
            counts = [max(extent - self.random.randrange(3), min(extent, 1)) for extent in shape]
            text += f"[{', '.join(map(self.window, shape, counts))}]"
        return text + self.random.choice(["", "", "", ".T", "[::-1]", "[..., ::-1]"])

    def like(self, shape):
        """An operand that broadcasts to the shape."""
        text = self.view()
        own = self.value(text).shape
        if len(own) > len(shape) or 0 in own or self.random.random() < 0.15:
            return str(self.random.randint(0, 3))
        counts = [wanted if wanted <= extent else 1 for extent, wanted in zip(own, shape[-len(own) :], strict=True)]
        return f"{text}[{', '.join(map(self.window, own, counts))}]"

    def expression(self, text, depth):
        """Has the shape of `text`. Its values stay small whole numbers, so that the order of a sum cannot matter."""
        if depth == 0:
            return text
        inner, shape = self.expression(text, depth - 1), self.value(text).shape
        other, axis = self.like(shape), self.random.randrange(len(shape))
        reduction = self.random.choice(["sum", "max", "min", "argmax", "any"] if 0 not in shape else ["sum", "any"])
        return self.random.choice(
            [
                f"({inner} + {other})",
                f"({inner} * {other} % 7)",
                f"xp.where({inner} > {other}, {text}, {other})",
                f"xp.maximum({inner}, {other})",
                f"({text} + {inner}.{reduction}(axis={axis}, keepdims=True) % 5)",
                f"xp.roll({inner}, {self.random.randint(-3, 3)}, {axis})",
                f"(xp.cumsum({inner} > 0, {axis}) % 3)",
                f"xp.sort({inner}, axis={axis})",
                f"({inner} % 5).astype('{self.random.choice(DTYPES)}')",
                f"{inner}.T.flatten().reshape({shape})",
            ]
        )

    def line(self):
        target, name = self.view(), self.random.choice("abcde")
        value = self.expression(target, self.random.randint(1, 3))
        dtype = self.value(target).dtype
        return self.random.choice(
            [
                f"{name} = {value}",
                f"{name} = {value}",
                f"{name} = {target}",
                f"{name} = {target}.copy()",
                f"{target}[...] = {value} % 6",
                f"{target}[...] = {self.like(self.value(target).shape)} % 6",
                f"{target}[...] += ({value} % 3).astype('{dtype}')",
                f"{target}[{value} > 1] = 1",
                f"check({value})",
            ]
        )


@pytest.mark.parametrize("seed", range(FIRST, END))
def test_a_seeded_program_gives_what_numpy_does(seed):
    writer, lines = Writer(seed), []
    tensors = {name: xp.asarray(array) for name, array in writer.start.items()}

    def compare(tensor, array):
        np.testing.assert_array_equal(np.asarray(tensor), array, strict=True, err_msg="\n".join(lines))

    for _ in range(12):
        lines.append(writer.line())
        expected = []
        exec(lines[-1], {"xp": np, "check": expected.append}, writer.arrays)
        exec(lines[-1], {"xp": xp, "check": lambda tensor: compare(tensor, expected[0])}, tensors)  # noqa: B023
    for name, array in writer.arrays.items():
        compare(tensors[name], array)


def test_a_solver_neither_waits_nor_compiles_after_its_first_rounds():
    b = np.random.default_rng(1).random(500)

    def solve(xp, b, after_round):
        x, r, p = xp.zeros_like(b), b.copy(), b.copy()
        residual = (r * r).sum()
        for _ in range(60):
            q = 2.01 * p
            q[1:] -= p[:-1]
            q[:-1] -= p[1:]
            step = residual / (p * q).sum()
            x += step * p
            r -= step * q
            earlier, residual = residual, (r * r).sum()
            p = r + residual / earlier * p
            after_round()
        return x

    counts = []
    found = solve(xp, xp.asarray(b), lambda: counts.append(emc.get_device().kernel_counts()))
    np.testing.assert_allclose(np.asarray(found), solve(np, b, lambda: None), rtol=1e-8)
    assert counts[-1].compiled == counts[25].compiled
    assert counts[-1].launched - counts[0].launched <= 8 * 60


def test_the_generated_kernels_are_clean_in_checked_mode(run_python):
    script = f"""
        import runpy
        for seed in (100, 101):
            runpy.run_path({__file__!r})["test_a_seeded_program_gives_what_numpy_does"](seed)
    """
    done = run_python(script, EMCOMPUTE_CHECK="1")
    assert done.returncode == 0, done.stderr

"""Whole programs, written as a NumPy user would write them. `xp` is NumPy, CuPy or emcompute.numpy."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = Any


def heat(xp: Any, start: Array) -> Array:
    u = start.copy()
    for _ in range(40):
        u[1:-1, 1:-1] += 0.2 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])
    return u


def reaction_diffusion(xp: Any, u: Array, v: Array) -> Array:
    def laplacian(a: Array) -> Array:
        return xp.roll(a, 1, 0) + xp.roll(a, -1, 0) + xp.roll(a, 1, 1) + xp.roll(a, -1, 1) - 4 * a

    for _ in range(30):
        reaction = u * v * v
        u, v = u + 0.16 * laplacian(u) - reaction + 0.035 * (1 - u), v + 0.08 * laplacian(v) + reaction - 0.1 * v
    return v


def conjugate_gradients(xp: Any, b: Array) -> Array:
    def operator(p: Array) -> Array:
        q = 4.1 * p
        q[1:] -= p[:-1]
        q[:-1] -= p[1:]
        q[:, 1:] -= p[:, :-1]
        q[:, :-1] -= p[:, 1:]
        return q

    x, r, p = xp.zeros_like(b), b.copy(), b.copy()
    residual = (r * r).sum()
    for _ in range(30):
        q = operator(p)
        step = residual / (p * q).sum()
        x += step * p
        r -= step * q
        earlier, residual = residual, (r * r).sum()
        p = r + residual / earlier * p
    return x


def nearest_centres(xp: Any, points: Array) -> Array:
    centres = points[:37].copy()
    for _ in range(4):
        labels = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2).argmin(axis=1)
        members = labels[:, None] == xp.arange(37)
        centres = (members[:, :, None] * points[:, None, :]).sum(axis=0) / members.sum(axis=0)[:, None]
    return centres


def n_body(xp: Any, x: Array) -> Array:
    v = xp.zeros_like(x)
    for _ in range(4):
        apart = x[None, :, :] - x[:, None, :]
        squared = (apart * apart).sum(axis=2) + 0.01
        v = v + 1e-5 * (apart / (squared * xp.sqrt(squared))[:, :, None]).sum(axis=1)
        x = x + v
    return x


def network_layers(xp: Any, x: Array, scale: Array, shift: Array) -> Array:
    for _ in range(4):
        h = (x - x.mean(axis=-1, keepdims=True)) / xp.sqrt(x.var(axis=-1, keepdims=True) + 1e-5) * scale + shift
        h = 0.5 * h * (1 + xp.tanh(0.7978845608 * (h + 0.044715 * h**3)))
        e = xp.exp(h - h.max(axis=-1, keepdims=True))
        x = x + e / e.sum(axis=-1, keepdims=True)
    return x


def asian_option(xp: Any, strike: Array) -> Array:
    random, price, total = xp.random.default_rng(1), xp.ones_like(strike), xp.zeros_like(strike)
    for _ in range(24):
        price = price * xp.exp(0.001 + 0.04 * random.standard_normal(len(strike), dtype=xp.float32))
        total += price
    return xp.maximum(total / 24 - strike, 0).mean()


def black_scholes(xp: Any, price: Array, strike: Array, years: Array) -> Array:
    def normal_cdf(d: Array) -> Array:
        k = 1 / (1 + 0.2316419 * xp.abs(d))
        series = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))))
        tail = xp.exp(-0.5 * d * d) / math.sqrt(2 * math.pi) * series
        return xp.where(d > 0, 1 - tail, tail)

    spread = 0.3 * xp.sqrt(years + 0.1)
    d = (xp.log((price + 1) / (strike + 1)) + 0.065 * (years + 0.1)) / spread
    return (price + 1) * normal_cdf(d) - (strike + 1) * xp.exp(-0.02 * (years + 0.1)) * normal_cdf(d - spread)


def table_statistics(xp: Any, table: Array) -> Array:
    scores = (table - table.mean(axis=0)) / table.std(axis=0)
    outliers = (xp.abs(scores) > 1.5).sum(axis=0)
    return xp.stack([(scores**3).mean(axis=0), table.min(axis=0), table.max(axis=0), outliers / len(table)])


def group_means(xp: Any, keys: Array, values: Array) -> Array:
    groups = (keys * 1000).astype(xp.int32)
    means = xp.bincount(groups, weights=values) / xp.bincount(groups)
    return xp.sqrt(((values - means[groups]) ** 2).mean())


def edges(xp: Any, image: Array) -> Array:
    grey = ((77 * image[..., 0].astype(xp.int32) + 150 * image[..., 1].astype(xp.int32)) >> 8) + image[..., 2] // 9
    across = grey[:-2, 2:] + 2 * grey[1:-1, 2:] + grey[2:, 2:] - grey[:-2, :-2] - 2 * grey[1:-1, :-2] - grey[2:, :-2]
    down = grey[2:, :-2] + 2 * grey[2:, 1:-1] + grey[2:, 2:] - grey[:-2, :-2] - 2 * grey[:-2, 1:-1] - grey[:-2, 2:]
    strength = xp.clip(xp.abs(across) + xp.abs(down), 0, 255).astype(xp.uint8)
    return xp.where(strength[..., None] > 200, 255 - image[1:-1, 1:-1], image[1:-1, 1:-1] // 2)


def sorted_tails(xp: Any, x: Array, y: Array) -> Array:
    chosen = y[(x > 0.25) & (x < 0.75)]
    ordered = xp.sort(chosen)
    return xp.cumsum(xp.where(ordered > 0.9, ordered, 0))[::1000]


def row_ranks(xp: Any, scores: Array) -> Array:
    best = xp.argsort(-scores, axis=1)[:, :10]
    return xp.take_along_axis(scores, best, axis=1).mean(axis=1)


def spectra(xp: Any, signals: Array, window: Array) -> Array:
    centred = signals - signals.mean(axis=1, keepdims=True)
    return 10 * xp.log10((xp.abs(xp.fft.rfft(centred * (window + 1), axis=1)) ** 2).mean(axis=0))


def mandelbrot(xp: Any, x: Array, y: Array) -> Array:
    c = (3 * x[None, :] - 2) + 1j * (2 * y[:, None] - 1)
    z, steps = xp.zeros_like(c), xp.zeros(c.shape, dtype=xp.int32)
    for _ in range(40):
        inside = z.real**2 + z.imag**2 < 4
        z = xp.where(inside, z * z + c, z)
        steps += inside
    return steps.mean(axis=1)


def tiny_oscillators(xp: Any, x: Array, v: Array) -> Array:
    for _ in range(500):
        v = v + 0.01 * (0.5 * (x.mean() - x) - xp.sin(x) - 0.1 * v)
        x = x + 0.01 * v
    return x


def tiny_solver(xp: Any, a: Array) -> Array:
    x = xp.ones_like(a[0])
    for _ in range(100):
        y = (a * x).sum(axis=1)
        x = y / xp.sqrt((y * y).sum())
        # This waits for the device in every round.
        if float(x[0]) > 1:
            break
    return x


@dataclass(frozen=True)
class Program:
    run: Callable[..., Array]
    dtype: str
    # The shapes of its arguments. The first extent of a large one is cut down for a software device.
    shapes: list[tuple[int, ...]]
    tolerance: float = 1e-4

    @property
    def name(self) -> str:
        return f"{self.run.__name__.replace('_', ' ')}, {self.dtype} {' × '.join(map(str, self.shapes[0]))}"

    def inputs(self, quick: bool) -> list[Array]:
        random = np.random.default_rng(1)
        first = self.shapes[0][0]
        is_cut = quick and math.prod(self.shapes[0]) > 2000
        shapes = [(max(first // 200, 40), *s[1:]) if is_cut and s[0] == first else s for s in self.shapes]
        if self.dtype == "uint8":
            return [random.integers(0, 256, shape, np.uint8) for shape in shapes]
        return [random.random(shape, np.float32).astype(self.dtype, copy=False) for shape in shapes]


PROGRAMS = [
    Program(heat, "float32", [(3001, 4003)]),
    Program(reaction_diffusion, "float64", [(1500, 1111)] * 2),
    Program(conjugate_gradients, "float64", [(2047, 1023)]),
    Program(nearest_centres, "float32", [(200_003, 7)], 1e-2),
    Program(n_body, "float32", [(4001, 3)]),
    Program(network_layers, "float32", [(10_007, 1536), (1536,), (1536,)]),
    Program(asian_option, "float32", [(4_000_037,)], 2e-2),
    Program(black_scholes, "float64", [(10_000_019,)] * 3),
    Program(table_statistics, "float64", [(2_000_003, 13)]),
    Program(group_means, "float64", [(10_000_019,)] * 2),
    Program(edges, "uint8", [(2161, 3841, 3)]),
    Program(sorted_tails, "float32", [(10_000_019,)] * 2),
    Program(row_ranks, "float32", [(20_011, 500)]),
    Program(spectra, "float32", [(8191, 2048), (2048,)]),
    Program(mandelbrot, "float64", [(2003,), (1501,)], 1e-2),
    Program(tiny_oscillators, "float32", [(100,)] * 2),
    Program(tiny_solver, "float32", [(30, 30)]),
]

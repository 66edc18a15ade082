"""A GPT-2 language model, written once for NumPy and for tensors, which give the same logits.

    python gpt2.py model.safetensors    the weights of distilgpt2 or gpt2
    python gpt2.py --random             random weights of distilgpt2's size
    python gpt2.py                      tiny random weights

If CuPy is installed, it is timed too.
"""

import argparse
import importlib.util
import json
import math
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np

import emcompute.numpy

Weights = dict[str, Any]

HEAD_SIZE = 64
# "The quick brown fox jumps over the lazy", in GPT-2's vocabulary.
PROMPT = [464, 2068, 7586, 21831, 18045, 625, 262, 16931]


def normalise(xp: Any, x: Any, weights: Weights, name: str) -> Any:
    centred = x - x.mean(axis=-1, keepdims=True)
    spread = xp.sqrt((centred * centred).mean(axis=-1, keepdims=True) + 1e-5)
    return centred / spread * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def linear(x: Any, weights: Weights, name: str) -> Any:
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def gelu(xp: Any, x: Any) -> Any:
    return 0.5 * x * (1 + xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def softmax(xp: Any, x: Any) -> Any:
    e = xp.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def attention(xp: Any, x: Any, is_visible: Any, weights: Weights, name: str) -> Any:
    heads = linear(x, weights, f"{name}.c_attn").reshape(len(x), 3, -1, HEAD_SIZE)
    queries, keys, values = heads.transpose(1, 2, 0, 3)
    shares = softmax(xp, xp.where(is_visible, queries @ keys.swapaxes(1, 2) / math.sqrt(HEAD_SIZE), -math.inf))
    return linear((shares @ values).swapaxes(0, 1).reshape(x.shape), weights, f"{name}.c_proj")


def logits(xp: Any, weights: Weights, tokens: Any) -> Any:
    """For each position, a score for each token that may follow it."""
    x = weights["wte.weight"][tokens] + weights["wpe.weight"][: len(tokens)]
    positions = xp.arange(len(tokens), dtype=xp.int32)
    is_visible = positions[:, None] >= positions
    for layer in range(sum(name.endswith("ln_1.weight") for name in weights)):
        block = f"h.{layer}"
        x = x + attention(xp, normalise(xp, x, weights, f"{block}.ln_1"), is_visible, weights, f"{block}.attn")
        hidden = gelu(xp, linear(normalise(xp, x, weights, f"{block}.ln_2"), weights, f"{block}.mlp.c_fc"))
        x = x + linear(hidden, weights, f"{block}.mlp.c_proj")
    return normalise(xp, x, weights, "ln_f") @ weights["wte.weight"].T


def read_weights(path: Path) -> Weights:
    """A safetensors file has the length of its JSON header, that header, and then the arrays' bytes."""
    data = np.memmap(path, np.uint8, "r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    weights = {}
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if entry.get("dtype") == "F32":
            first, end = entry["data_offsets"]
            array = np.frombuffer(data[start + first : start + end].tobytes(), "<f4")
            weights[name.removeprefix("transformer.")] = array.reshape(entry["shape"])
    return weights


def random_weights(layers: int, width: int, vocabulary: int) -> Weights:
    shapes: dict[str, tuple[int, ...]] = {"wte": (vocabulary, width), "wpe": (1024, width), "ln_f": (width,)}
    block = {"ln_1": (1,), "attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "ln_2": (1,)}
    for name, multiples in {**block, "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}.items():
        shapes |= {f"h.{layer}.{name}": tuple(width * each for each in multiples) for layer in range(layers)}
    random, weights = np.random.default_rng(1), {}
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = 0.05 * random.standard_normal(shape, np.float32) + (len(shape) == 1)
        weights[f"{name}.bias"] = 0.05 * random.standard_normal(shape[-1], np.float32)
    return weights


def measure(xp: Any, weights: Weights, tokens: Any, expected: Any, repeats: int) -> None:
    to_host = getattr(xp, "asnumpy", np.asarray)
    resident, tokens = {name: xp.asarray(array) for name, array in weights.items()}, xp.asarray(tokens)
    error = np.abs(to_host(logits(xp, resident, tokens)) - expected).max() / np.abs(expected).max()
    assert error < 1e-4, f"{xp.__name__} differs from NumPy by {error}"
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        following = int(logits(xp, resident, tokens)[-1].argmax())
        times.append(time.perf_counter() - start)
    print(f"{xp.__name__}: {1000 * statistics.median(times):.2f} ms, error {error:.1e}, next token {following}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("weights", nargs="?", type=Path, help="a safetensors file")
    parser.add_argument("--random", action="store_true", help="use random weights of distilgpt2's size")
    parser.add_argument("--tokens", type=int, default=len(PROMPT), help="repeat the prompt to this length")
    parser.add_argument("--repeats", type=int, default=1, help="how many passes to time")
    options = parser.parse_args()
    if options.weights:
        weights = read_weights(options.weights)
    else:
        weights = random_weights(6, 768, 50257) if options.random else random_weights(2, 2 * HEAD_SIZE, 301)
    tokens = np.resize(np.array(PROMPT, np.int32), options.tokens) % len(weights["wte.weight"])
    expected = logits(np, weights, tokens)
    print(f"numpy: next token {expected[-1].argmax()}")
    measure(emcompute.numpy, weights, tokens, expected, options.repeats)
    if importlib.util.find_spec("cupy"):
        measure(importlib.import_module("cupy"), weights, tokens, expected, options.repeats)


if __name__ == "__main__":
    main()

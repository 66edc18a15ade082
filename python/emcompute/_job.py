"""Batched jobs over several devices, with a CPU fallback."""

__all__: list[str] = []

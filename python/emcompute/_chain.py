"""Fused chains of map, filter, reduce, scan and sort."""

__all__: list[str] = []

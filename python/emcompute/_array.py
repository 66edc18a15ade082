"""Arrays: textures and samplers."""

__all__: list[str] = []

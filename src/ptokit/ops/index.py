"""Which family holds which op, so that a kernel loads only what it uses. Written by `make generate`."""

FAMILIES: dict[str, str] = {}

"""Arrays that may be NumPy's or JAX's."""

from typing import Any

type Array = Any
type Values = dict[str, Array]
"""Parameters by name, such as ``"a"``. An item's have the shape (..., item, column)."""


def namespace(array: Array) -> Any:
    """Return ``numpy`` or ``jax.numpy``, whichever `array` belongs to."""
    return array.__array_namespace__()

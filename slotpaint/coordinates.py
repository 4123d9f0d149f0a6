"""Places in a picture, which both `imaging/` and `model/` speak of."""

Point = tuple[float, float]
"""x and y, as fractions of the upright picture."""

Bounds = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the upright picture."""

"""How many positions a decoding pass should run."""

import math

# For a lone row. More rows share a pass's overhead, so each gains less from positions that may be run again.
WIDEST = 160
PROBE_EVERY = 48


class Window:
    """It narrows as the batch grows and as guesses fail. At 1, it tries guessing again now and then."""

    def __init__(self, reach: float) -> None:
        self.reach = reach
        """How many guesses held in a recent pass of a row."""
        self._plain_passes = 0

    def width(self, rows: int) -> int:
        if self._plain_passes >= PROBE_EVERY:
            self.reach = 0.3
            self._plain_passes = 0
        # Where long runs of guesses hold, a wrong one barely disturbs those after it, so far guesses pay too.
        return 1 + round(min(self.reach * (4 + self.reach / 2), WIDEST / math.sqrt(rows)))

    def note(self, width: int, held: float) -> None:
        if width == 1:
            self._plain_passes += 1
        else:
            self.reach += 0.25 * (held - self.reach)

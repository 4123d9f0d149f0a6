"""How many positions a decoding pass should run."""

import math

# The widest window of a lone row. More rows share a pass's overhead, so each gains less from guessing.
WIDEST = 160
# After this many passes of width 1, guessing is tried again.
PROBE_EVERY = 48
# Wide passes are multiples of this, as a processor compiles its kernels anew for each shape.
GRAIN = 16
# A pass costs a lone row about as much as three steps, and this many rows little more than a step each.
LEAST_REACH = 2.0
MOST_STEPPED = 6
# While steps are quicker, guessing is tried again after these numbers of their blocks, in a cycle.
RETRIES = (1, 6, 16)


class Window:
    """Chooses each pass's width. It narrows as the batch grows and as guesses fail, and at 1 retries now and then."""

    def __init__(self, reach: float) -> None:
        self.reach = self._expected = reach
        """The running mean of how many of a row's guesses are right in a pass."""
        self._plain_passes = 0
        self._stepped_blocks = 0

    def should_step(self, rows: int) -> bool:
        """Return whether so few guesses hold that this many rows are quicker stepped one by one."""
        return rows <= MOST_STEPPED and self.reach * math.sqrt(rows) < LEAST_REACH

    def record_steps(self) -> None:
        self._stepped_blocks = self._stepped_blocks % RETRIES[-1] + 1
        if self._stepped_blocks in RETRIES:
            self.reach = self._expected

    def width(self, rows: int, left: float = math.inf) -> int:
        """Return how many positions the next pass should run, for a batch of `rows` that has this many `left`."""
        if self._plain_passes >= PROBE_EVERY:
            self.reach = 0.3
            self._plain_passes = 0
        # Where long runs of guesses hold, a wrong one barely disturbs those after it, so far guesses pay too.
        width = 1 + round(min(self.reach * (4 + self.reach / 2), WIDEST / math.sqrt(rows), left - 1))
        return width if width <= GRAIN else GRAIN * math.ceil(width / GRAIN)

    def record(self, width: int, held: float) -> None:
        """Record that in a pass of `width`, a mean of `held` guesses a row were right."""
        if width == 1:
            self._plain_passes += 1
        else:
            self.reach += 0.25 * (held - self.reach)
            self._stepped_blocks *= self.reach <= self._expected

"""What long work reports as it goes, and the listener that shows it in a terminal or a log.

Work calls `emit`, `say` or `track`. Whoever started it chooses the listener with `listening`.
"""

import io
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeVar

from tqdm import tqdm

if TYPE_CHECKING:
    from PIL.Image import Image

    from slotpaint.verdict import Verdict

LOG_SECONDS = 30.0
Value = TypeVar("Value")


@dataclass(frozen=True)
class Event:
    """The base of all events. A listener ignores the kinds that it does not know."""


@dataclass(frozen=True)
class Message(Event):
    """A sentence for the user."""

    text: str


@dataclass(frozen=True)
class Skipped(Message):
    """A file of the source was left out."""

    file: str
    reason: str


@dataclass(frozen=True)
class Judged(Message):
    """How good the new model is, in plain words."""

    verdict: "Verdict"


@dataclass(frozen=True)
class Usable(Message):
    """The model has been published and can be used, while the job goes on to fill its library."""

    model_folder: Path


@dataclass(frozen=True)
class Progress(Event):
    """How far one stage of the work has come."""

    stage: str
    done: float
    total: float | None
    unit: str = "it"
    losses: Mapping[str, float] = field(default_factory=dict)
    """Running means, while a network is trained."""
    final: bool = False
    """The stage is over, whether or not it reached `total`."""


@dataclass(frozen=True)
class Started(Event):
    """A training job has been checked, and holds its run folder."""

    run_folder: Path
    """It holds the data, the saved state and the logs."""
    model_folder: Path
    """The model appears there at the end."""


@dataclass(frozen=True)
class Samples(Event):
    """How the model now redraws some held-out pictures."""

    sheet: "Image"
    seconds: float
    """Of training so far."""


@dataclass(frozen=True)
class Finished(Event):
    """A training job has published its model."""

    model_folder: Path


@dataclass(frozen=True)
class Stopped(Event):
    """The job ended without a model. The same specification resumes from its last save."""

    cause: BaseException


Listener = Callable[[Event], None]


class Terminal:
    """Writes to standard error: a bar for each stage in a terminal, and otherwise a line every `LOG_SECONDS`."""

    def __init__(self) -> None:
        self._bars: dict[str, tqdm[NoReturn]] = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event, Message):
            tqdm.write(event.text, sys.stderr)
        elif isinstance(event, Progress):
            self._show(event)

    def _show(self, event: Progress) -> None:
        if event.stage not in self._bars:
            self._bars[event.stage] = _new_bar(event)
        bar = self._bars[event.stage]
        bar.total = event.total
        if event.losses:
            bar.set_postfix({name: f"{loss:.3f}" for name, loss in event.losses.items()}, refresh=False)
        bar.update(event.done - bar.n)
        if event.final:
            self._bars.pop(event.stage, bar).close()


class _LogLines(tqdm):  # type: ignore[type-arg]
    """A bar that prints whole lines."""

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:
            print(self, file=sys.stderr, flush=True)


def _new_bar(event: Progress) -> "tqdm[NoReturn]":
    options: dict[str, Any] = {"desc": event.stage, "initial": event.done, "unit": event.unit, "miniters": 0}
    options["unit_scale"] = event.unit == "B"
    in_terminal = sys.stderr.isatty()
    if event.unit == "s":
        options["bar_format"] = "{desc}: {percentage:3.0f}%" + "|{bar}|" * in_terminal + " {remaining} left{postfix}"
    if in_terminal:
        return tqdm(delay=0.5, **options)
    width = None if event.unit == "s" else 0
    return _LogLines(file=io.StringIO(), ncols=width, delay=LOG_SECONDS, mininterval=LOG_SECONDS, **options)


terminal = Terminal()
_listener = ContextVar[Listener]("listener", default=terminal)


@contextmanager
def setting(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    """Give a context variable a value for the block."""
    before = variable.set(value)
    try:
        yield
    finally:
        variable.reset(before)


def listening(listener: Listener) -> AbstractContextManager[None]:
    """Send the events that this thread emits in the block to `listener`, and not to the terminal."""
    return setting(_listener, listener)


def emit(event: Event) -> None:
    _listener.get()(event)


def say(text: str) -> None:
    emit(Message(text))


def skip(file: object, reason: str) -> None:
    emit(Skipped(f"Skipped {file}: {reason}", str(file), reason))


class Meter:
    """Emits the progress of one stage. Use it in a `with` block, whose end is the stage's."""

    def __init__(self, stage: str, total: float | None, unit: str = "it", done: float = 0) -> None:
        self.progress = Progress(stage, done, total, unit)

    def __enter__(self) -> Self:
        emit(self.progress)
        return self

    def __exit__(self, *_: object) -> None:
        self.update(final=True)

    def update(self, **changes: Any) -> None:
        self.progress = replace(self.progress, **changes)
        emit(self.progress)

    def add(self, count: float = 1) -> None:
        self.update(done=self.progress.done + count)


def track(items: Iterable[Value], stage: str, total: int | None = None) -> Iterator[Value]:
    """Yield `items`, and emit progress after each."""
    with Meter(stage, len(items) if total is None and isinstance(items, Sized) else total) as meter:
        for item in items:
            yield item
            meter.add()

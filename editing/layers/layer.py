"""A slot that keeps its pixels, and a prompt of those."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeVar

from PIL import Image

from slotpaint.editing.adjustments import UNADJUSTED, Adjustment
from slotpaint.editing.references import Slot
from slotpaint.errors import NotFound
from slotpaint.model.portraits import Floats, Pixels


@dataclass(frozen=True, eq=False)
class Upload:
    """A picture that one request names by its digest."""

    key: str
    image: Image.Image | None = None
    """None if it did not come with the request."""
    readings: dict[object, Any] = field(default_factory=dict)
    """What has been read from it, which the request holds on to even if the cache does not."""

    def load(self) -> Image.Image:
        if self.image is None:
            raise NotFound("id", "it is part of an upload, and uploads are not stored; send its image with the id")
        return self.image


@dataclass(frozen=True, eq=False, kw_only=True)
class Layer(ABC):
    id: str
    """It says how to find the layer again: in the library, or in an upload by clicks or as a part."""
    concept: str
    vector: Floats
    category: str | None = None
    upload: Image.Image | None = None
    """Its picture at full size, if that came with the request."""
    canvas: bool = False
    """Whether a prompt with no base is drawn into its picture."""
    adjustment: Adjustment = UNADJUSTED

    @property
    @abstractmethod
    def is_background(self) -> bool: ...

    @property
    def is_present(self) -> bool:
        """False for a part that its subject lacks, such as the hair of a bald head."""
        return True

    @abstractmethod
    def source(self) -> Image.Image:
        """Return all that may be shown of its own picture, which is reduced if it is very large."""

    @abstractmethod
    def mask(self) -> Pixels:
        """Return its opacity in `source`, with its strokes."""

    def full_picture(self) -> Image.Image:
        return self.upload or self.source()

    def adjusted(self, adjustment: Adjustment) -> Self:
        return replace(self, adjustment=self.adjustment.then(adjustment))

    def unplaced(self) -> Self:
        """Return it as its own picture has it, but for its strokes."""
        return replace(self, adjustment=Adjustment(strokes=self.adjustment.strokes))

    def slot(self) -> Slot:
        """Describe it so that it can be sent again."""
        slot = Slot(self.vector.tolist(), self.concept, self.id, image=self.upload, category=self.category)
        return slot.with_adjustment(self.adjustment)


Kind = TypeVar("Kind", bound=Layer)


def of_kind(kind: type[Kind], layers: Iterable[Layer]) -> list[Kind]:
    return [layer for layer in layers if isinstance(layer, kind)]


class Prompt(NamedTuple):
    canvas: Layer
    """A layer of the picture that is drawn into."""
    layers: Sequence[Layer]
    """What is laid on it, from back to front. Whatever else the picture has is taken out."""
    shown: Sequence[Layer] = ()
    """Layers of that picture whose strokes count, whether or not they stay."""

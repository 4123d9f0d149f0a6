"""All that differs between families of layers, besides their segmenters and their libraries' files."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from slotpaint.coordinates import Point
from slotpaint.editing.frozen import Downloads
from slotpaint.editing.layers.layer import Layer, Prompt, Upload
from slotpaint.editing.layers.library_view import LayerLibraryView
from slotpaint.editing.layers.resolver import LayerResolver
from slotpaint.editing.layers.segmenter import Segmenter
from slotpaint.editing.recipes import Recipe
from slotpaint.editing.references import Reference, Selector
from slotpaint.editing.results import Result
from slotpaint.editing.studio import ComposeRequest
from slotpaint.model.interface import SlotModel


class Edit(NamedTuple):
    """One replacement in a picture, with the layers that its target and its reference name."""

    upload: Upload
    target: Selector | None
    old: Sequence[Layer]
    reference: Reference | None
    new: Sequence[Layer]

    @property
    def at(self) -> Point | None:
        return self.target.at if self.target else None


class Arrangement(ABC):
    """The rules by which a family's layers go together in a prompt."""

    @abstractmethod
    def opened(
        self, resolver: LayerResolver, upload: Upload, recipe: Recipe | None, at: Point | None, parts: bool
    ) -> Prompt:
        """Return the prompt that a picture shows."""

    @abstractmethod
    def composed(self, resolver: LayerResolver, request: ComposeRequest) -> Prompt:
        """Resolve a whole prompt, and complete it if the request says so."""

    @abstractmethod
    def edited(self, resolver: LayerResolver, edit: Edit) -> Prompt:
        """Return the prompt that an edit leaves."""

    @abstractmethod
    def shuffled(self, resolver: LayerResolver, objects: int | None, towers: int) -> Prompt:
        """Return a random prompt from the library."""


class Compositor(ABC):
    """Turns prompts into pictures, at the size of their canvases."""

    @abstractmethod
    def outlined(self, resolver: LayerResolver, prompt: Prompt) -> Result:
        """Return a picture as it is, with the masks of the prompt that it shows."""

    @abstractmethod
    def drawn(self, resolver: LayerResolver, prompts: Sequence[Prompt], masks: bool) -> list[Result]:
        """Draw prompts that have one canvas."""

    @abstractmethod
    def previews(self, resolver: LayerResolver, prompts: Sequence[Prompt], side: int) -> list[Result] | None:
        """Draw square close-ups of the head that prompts change, or return None if there is no quick way."""

    @abstractmethod
    def cut_out(self, resolver: LayerResolver, layers: Sequence[Layer]) -> Result:
        """Return a picture in which only these of its layers are opaque."""


class Family:
    """A loaded model of layers."""

    model: SlotModel
    segmenter: Segmenter
    arrangement: Arrangement
    compositor: Compositor
    library: LayerLibraryView
    downloads: Downloads

"""Draw prompts of objects. An object is placed as it is, with a shadow, and its old place is filled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from PIL import Image

from slotpaint.editing.layers.family import Compositor
from slotpaint.editing.layers.layer import Layer, Prompt, of_kind
from slotpaint.editing.layers.objects.drawing import Drawing
from slotpaint.editing.layers.objects.layer import ObjectLayer
from slotpaint.editing.layers.objects.people import People
from slotpaint.editing.layers.parts.layer import PartLayer
from slotpaint.editing.layers.resolver import LayerResolver
from slotpaint.editing.prompts import with_masks
from slotpaint.editing.psd import Stack
from slotpaint.editing.results import Result
from slotpaint.imaging.masks import only_where
from slotpaint.model.cutouts import CutsOut
from slotpaint.model.filters import resize


@dataclass(frozen=True)
class ObjectCompositor(Compositor):
    _model: CutsOut
    _people: People

    def _drawing(self, resolver: LayerResolver, prompt: Prompt) -> Drawing:
        return Drawing(self._model, self._people, resolver, prompt)

    def _result(
        self, resolver: LayerResolver, prompt: Prompt, drawing: Drawing, image: Image.Image, masks: bool
    ) -> Result:
        picture = drawing.canvas.picture
        # Sent again with no base, the slots are to be drawn into the same picture.
        own = (layer for layer in of_kind(ObjectLayer, drawing.layers) if layer.picture is picture)
        marked = None if drawing.keeps_background else next(own, None)
        slots = [
            replace(layer.slot(picture), canvas=layer is marked) if isinstance(layer, ObjectLayer) else layer.slot()
            for layer in drawing.layers
        ]
        return resolver.reply(
            image,
            with_masks(slots, drawing.visibility.masks()) if masks else slots,
            drawing.canvas.upload,
            outlines=drawing.visibility.stored(),
            stack=Stack(image, lambda: self._drawing(resolver, prompt).layered()),
        )

    def outlined(self, resolver: LayerResolver, prompt: Prompt) -> Result:
        drawing = self._drawing(resolver, prompt)
        for person in of_kind(ObjectLayer, drawing.layers):
            if parts := [part for part in of_kind(PartLayer, drawing.layers) if part.parent == person.id]:
                drawing.visibility.set_parts(person, {part.concept: part.mask() for part in parts})
        return self._result(resolver, prompt, drawing, prompt.canvas.full_picture().copy(), masks=True)

    def drawn(self, resolver: LayerResolver, prompts: Sequence[Prompt], masks: bool) -> list[Result]:
        if resolver.temperature and not any(of_kind(PartLayer, prompt.layers) for prompt in prompts):
            resolver.ignored(["temperature"], "this model places pixels, and samples nothing")
        drawings = ((prompt, self._drawing(resolver, prompt)) for prompt in prompts)
        return [self._result(resolver, prompt, each, each.flattened(), masks) for prompt, each in drawings]

    def previews(self, resolver: LayerResolver, prompts: Sequence[Prompt], side: int) -> list[Result] | None:
        opened = [[layer for layer in of_kind(ObjectLayer, prompt.layers) if layer.is_open] for prompt in prompts]
        if not all(opened):
            return None
        around = self._people.parts(person := opened[0][0])[0]
        worn = ([part for part in of_kind(PartLayer, each.layers) if part.parent == person.id] for each in prompts)
        heads = [Prompt(around, [around, *parts], prompts[0].shown) for parts in worn]
        return self._people.portraits().compositor.previews(resolver, heads, side)

    def cut_out(self, resolver: LayerResolver, layers: Sequence[Layer]) -> Result:
        first = layers[0]
        if isinstance(first, PartLayer):
            return self._people.portraits().compositor.cut_out(resolver, layers)
        if not first.is_background:
            return self.drawn(resolver, [Prompt(first, layers)], masks=False)[0]
        picture = first.full_picture()
        image = only_where(picture, resize(first.mask(), picture.size[::-1]))
        return resolver.reply(image, [first.slot()], first.upload)

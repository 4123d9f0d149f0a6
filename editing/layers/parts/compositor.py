"""Draw parts into a subject's picture. The model fits each of them to the subject."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from PIL import Image

from slotpaint.editing.adjustments import UNADJUSTED
from slotpaint.editing.cutting import cut_out
from slotpaint.editing.layers.family import Compositor
from slotpaint.editing.layers.layer import Layer, Prompt, of_kind
from slotpaint.editing.layers.parts.arrangement import canvas_of
from slotpaint.editing.layers.parts.layer import PartLayer, corrected
from slotpaint.editing.layers.parts.previews import close_up, reduced_prompts
from slotpaint.editing.layers.parts.segmenter import PartSegmenter
from slotpaint.editing.layers.parts.transparency import finished
from slotpaint.editing.layers.resolver import LayerResolver
from slotpaint.editing.prompts import with_masks
from slotpaint.editing.recolouring import recoloured
from slotpaint.editing.references import UploadId
from slotpaint.editing.results import Result
from slotpaint.model.hairstyles import KnowsHair
from slotpaint.model.interface import Decoder
from slotpaint.model.portraits import BACKGROUND, HAIR, KeepsPixels, PartsPrompt, PartTransform, Pixels, Subject
from slotpaint.threads import side_by_side


class Drawn(NamedTuple):
    canvas: PartLayer
    parts: list[PartLayer]
    image: Image.Image
    masks: Pixels
    """(height, width, parts)"""


def _corrected(prompt: Prompt) -> tuple[PartLayer, list[PartLayer]]:
    """Apply every stroke. A subject's parts share one reading, as what one of them gains another loses."""
    canvas, *parts = of_kind(PartLayer, [prompt.canvas, *prompt.layers])
    new = (part for part in parts if part.adjustment.strokes != part.shown.strokes)
    brushed = {
        (part.owner, part.number): part for part in (*of_kind(PartLayer, prompt.shown), *new) if part.adjustment.strokes
    }
    readings = {
        owner: corrected(reading, {part.number: part.local_strokes for part in brushed.values() if part.owner == owner})
        for owner, reading in {part.owner: part.reading for part in (*parts, canvas)}.items()
    }

    def with_strokes(part: PartLayer) -> PartLayer:
        strokes = each.adjustment.strokes if (each := brushed.get((part.owner, part.number))) else ()
        return replace(part, reading=readings[part.owner], adjustment=replace(part.adjustment, strokes=strokes))

    return with_strokes(canvas), list(map(with_strokes, parts))


def _parts_prompt(resolver: LayerResolver, canvas: PartLayer, parts: Sequence[PartLayer]) -> PartsPrompt:
    base = canvas.reading
    # A part that the subject lacks is not listed, and leaving it out removes nothing.
    donors = [None if area else base.subject for area in base.areas]
    transforms = {}
    for part in parts:
        donors[part.number] = part.reading.subject
        pending = canvas.crop.local(part.pending) if canvas.crop else part.pending
        if pending.movement and part.reading.subject.masks[..., part.number].any():
            transforms[part.number] = PartTransform(pending.shift or (0, 0), pending.scale or 1, pending.flip)
    return PartsPrompt(base.subject, donors, resolver.seed, resolver.temperature, transforms)


def _mask_images(masks: Pixels, numbers: Sequence[int]) -> list[Image.Image]:
    """The backmost part also takes whatever shows of the unlisted ones, so that the images still sum to 255."""
    bands = {number: np.ascontiguousarray(masks[..., number]) for number in numbers}
    bands[min(numbers)] = 255 - sum((bands[number] for number in sorted(numbers)[1:]), np.zeros_like(masks[..., 0]))
    return [Image.fromarray(bands[number]) for number in numbers]


class PartCompositor(Compositor):
    def __init__(self, model: KeepsPixels, segmenter: PartSegmenter, decoder: Decoder) -> None:
        self._model = model
        self._segmenter = segmenter
        self._decoder = decoder

    def composites(self, resolver: LayerResolver, prompts: Sequence[Prompt]) -> Iterator[Drawn]:
        """Draw prompts into their canvas. They are decoded as one batch."""
        picture = prompts[0].canvas.full_picture()
        subjects = list(map(_corrected, prompts))
        edits = [_parts_prompt(resolver, *subject) for subject in subjects]
        codes = self._model.generate(edits, self._decoder)
        for (canvas, parts), edit in zip(subjects, edits, strict=True):
            # A code holds several maps of the picture's size, so each is freed once it is rendered.
            composite = self._model.render(codes.pop(0))
            background = edit.donors[BACKGROUND]
            if background is not edit.base and len(canvas.reading.subject_crops) > 1:
                resolver.warn("The other people in the picture are part of its background, so they went with it.")
            image = finished(composite, picture, edit.base, background is None or background is edit.base)
            for part in parts:
                if part.number == HAIR and part.owner != canvas.owner and not resolver.preview:
                    self._check_fit(resolver, edit.base, part)
                if colour := part.pending.colour:
                    if not (mask := composite.masks[..., part.number]).any():
                        resolver.ignored(["colour"], f"nothing shows of the {part.concept}")
                    image = recoloured(image, mask, colour, part.concept)
            yield Drawn(canvas, parts, image, composite.masks)

    def _check_fit(self, resolver: LayerResolver, head: Subject, hair: PartLayer) -> None:
        donor, is_upload = hair.reading.subject, UploadId.of(hair.id) is not None
        if isinstance(self._model, KnowsHair) and (flaws := self._model.flaws(head, donor, is_upload)):
            resolver.warn(f"The new hair may look wrong: {'; '.join(flaws)}.")
            resolver.offer_alternative(head, hair)

    def previews(self, resolver: LayerResolver, prompts: Sequence[Prompt], side: int) -> list[Result] | None:
        """Each of two threads draws its share as one batch, in which the head is bared once."""
        if not isinstance(self._model, KnowsHair):
            return None

        def close_ups(share: Sequence[Prompt]) -> list[Image.Image]:
            drawings = self.composites(resolver, share)
            return [close_up(drawn.image, drawn.canvas.reading.subject.subject_crop, side) for drawn in drawings]

        small, count = reduced_prompts(prompts, side), math.ceil(len(prompts) / 2)
        shares = side_by_side(close_ups, (small[start : start + count] for start in range(0, len(small), count)))
        pairs = zip(prompts, chain.from_iterable(shares), strict=True)
        return [resolver.reply(image, [part.slot() for part in prompt.layers]) for prompt, image in pairs]

    def _result(self, resolver: LayerResolver, drawn: Drawn, masks: bool) -> Result:
        base = drawn.canvas.reading
        own = [part for part in drawn.parts if part.owner == drawn.canvas.owner]
        # Sent again with no base, the slots are to be drawn into the same picture.
        usual = canvas_of([replace(part, canvas=False) for part in drawn.parts])
        marked = own[0] if own and usual.owner != drawn.canvas.owner else None
        slots = [
            replace(part.slot(), canvas=part is marked, in_place=part in own and not part.adjustment.movement)
            for part in drawn.parts
        ]
        if masks:
            slots = with_masks(slots, _mask_images(drawn.masks, [part.number for part in drawn.parts]))
        people = self._segmenter.people(base.subject_crops, drawn.image.size, base.person)
        return resolver.reply(drawn.image, slots, drawn.canvas.upload, people=people)

    def outlined(self, resolver: LayerResolver, prompt: Prompt) -> Result:
        canvas, parts = _corrected(prompt)
        drawn = Drawn(canvas, parts, canvas.full_picture().copy(), canvas.reading.subject.masks)
        return self._result(resolver, drawn, masks=True)

    def drawn(self, resolver: LayerResolver, prompts: Sequence[Prompt], masks: bool) -> list[Result]:
        return [self._result(resolver, drawn, masks) for drawn in self.composites(resolver, prompts)]

    def cut_out(self, resolver: LayerResolver, layers: Sequence[Layer]) -> Result:
        first = layers[0]
        masks = [replace(layer, adjustment=UNADJUSTED).mask() for layer in layers]
        mask = np.sum(masks, 0, np.uint16).clip(max=255).astype(np.uint8)
        image = cut_out(first.full_picture(), mask, None, tuple(first.adjustment.strokes))
        slots = with_masks([layer.slot() for layer in layers], list(map(Image.fromarray, masks)))
        return resolver.reply(image, slots, first.upload)

"""The photo model: a reader splits a portrait, a transformer decodes a swap's layout, and a painter inpaints it."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from slotpaint.model.devices import mixed_precision
from slotpaint.model.families.portraits import keeping
from slotpaint.model.families.portraits.baring import bare_head
from slotpaint.model.families.portraits.compositing import composite, hair_patch
from slotpaint.model.families.portraits.hairstyles import JudgesHair
from slotpaint.model.families.portraits.layout import Sketcher, to_cells
from slotpaint.model.families.portraits.lighting import light_of
from slotpaint.model.families.portraits.painter import STRIDE, Painter, painter_inputs
from slotpaint.model.families.portraits.patches import Patch
from slotpaint.model.families.portraits.plates import with_parts
from slotpaint.model.families.portraits.settings import PortraitSettings
from slotpaint.model.families.portraits.skin import skin_patches
from slotpaint.model.families.portraits.swapping import Swap
from slotpaint.model.filters import dilate, levels, resize
from slotpaint.model.interface import Autoregressive, Decoder, Prompt
from slotpaint.model.nn.transformer import Condition, Layout, Transformer
from slotpaint.model.people import sparing_others
from slotpaint.model.portraits import (
    FACE,
    HAIR,
    Composite,
    Floats,
    Notes,
    PartsPrompt,
    Pixels,
    Subject,
)


class HairSwap(NamedTuple):
    """A swap of hair whose layout is decoded. Its skin may still be in preparation."""

    swap: Swap
    skin: Future[list[Patch]]
    cells: NDArray[np.int64]
    """(CELLS, CELLS): the part that owns each cell of the decoded layout."""


@dataclass(frozen=True)
class Draft:
    """The code of one edit, which `generate` returns and `render` draws."""

    edited: Subject
    """The base with every new part but the hair."""
    hair: HairSwap | None = None
    """It is None if the hair stays."""


class PortraitModel(Autoregressive, JudgesHair):
    """The photo family's model. Its transformer decodes where each part lies, and the pixels come from photographs."""

    settings: PortraitSettings
    expected_reach = 12.0
    conditioned_at_once = 1

    def __init__(self, settings: PortraitSettings) -> None:
        super().__init__(settings)
        self.painter = Painter(settings.slots)
        self.sketcher = Sketcher(settings)
        self.transformer = Transformer(settings, settings.width, Layout())

    def condition(self, slots: Tensor, present: Tensor) -> Condition:
        condition: Condition = self.sketcher(self.transformer, slots, present)
        return condition

    def notes(self, portrait: Subject, part: int) -> Notes:
        assert portrait.traits is not None
        notes = super().notes(portrait, part) | {"template": self.mean_shape, "traits": portrait.traits[part]}
        notes["light"] = np.hstack(light_of(portrait) or [[]], dtype=np.float32)
        # A pose ends with the look of the face.
        notes["poses"][:, -self.settings.slot_width :] *= part == FACE
        return notes

    def shading_needed(self, portrait: Subject, part: int) -> NDArray[np.bool_]:
        return keeping.ears_and_hairline(portrait) if part == HAIR else super().shading_needed(portrait, part)

    def from_notes(self, notes: Notes, pixels: Pixels, masks: Pixels, strands: Pixels) -> Subject:
        portrait = super().from_notes(notes, pixels, masks, strands)
        landmarks = keeping.landmarks_by(self.mean_shape, portrait, notes["template"].reshape(-1, 2))
        light = notes.get("light", np.zeros(0, np.float32))
        traits = np.tile(notes["traits"], (masks.shape[2], 1))
        return replace(portrait, landmarks=landmarks, vectors=self._vectors(traits), light=light)

    @torch.inference_mode()
    def generate(self, prompts: Sequence[PartsPrompt], decoder: Decoder) -> list[Draft]:
        drafts = [
            Draft(with_parts(prompt.base, prompt.donors, self.mean_shape, prompt.transforms)) for prompt in prompts
        ]
        swaps = {
            row: Swap(bare_head(drafts[row].edited, self.mean_shape), prompt.donors[HAIR], prompt.transforms.get(HAIR))
            for row, prompt in enumerate(prompts)
            if prompt.donors[HAIR] is not prompt.base or HAIR in prompt.transforms
        }
        if swaps:
            # The donors' skin is prepared on a second core, while this one decodes and paints.
            worker = ThreadPoolExecutor(1)
            skins = [worker.submit(skin_patches, swap) for swap in swaps.values()]
            worker.shutdown(wait=False)
            layouts = [
                Prompt(swap.prompt(), prompts[row].seed, prompts[row].temperature) for row, swap in swaps.items()
            ]
            for row, skin, cells in zip(swaps, skins, to_cells(decoder(self, layouts).cpu()).numpy(), strict=True):
                drafts[row] = replace(drafts[row], hair=HairSwap(swaps[row], skin, cells))
        return drafts

    @torch.inference_mode()
    def render(self, code: Draft) -> Composite:
        result: Subject | Composite = code.edited
        if code.hair:
            swap, skin, cells = code.hair
            swap.apply_layout(cells)
            with ThreadPoolExecutor(1) as worker:
                hair = worker.submit(hair_patch, swap)
                result = composite(swap, self.paint(swap), skin.result, hair.result)
        return sparing_others(code.edited, result.pixels, result.masks)

    def paint(self, swap: Swap) -> Floats:
        """Return the swap's draft (SIDE, SIDE, 3), corrected by the painter. It runs only around what will show."""
        painted = swap.drafted.copy()
        showing = swap.hole * swap.head.view.inside * (swap.hair < 0.99)
        left, top, width, height = (
            STRIDE * n for n in cv2.boundingRect(levels(dilate(resize(showing, (len(painted) // STRIDE,) * 2), 5)))
        )
        if width:
            rows = slice(top, top + height)
            columns = slice(left, left + width)
            inputs = painter_inputs(swap.drafted, swap.known, swap.shares, swap.hair, swap.head.anatomy.face)[
                None, :, rows, columns
            ]
            with mixed_precision(self.device):
                painted[rows, columns] = self.painter(inputs.to(self.device))[0].permute(1, 2, 0).cpu().numpy()
        return painted

"""Draw prompts whose slots may be adjusted.

The model draws the vectors alone. A part that is moved or trimmed is drawn a second time without it, which gives what
lies behind, and is then handled as a layer of pixels.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from PIL import Image

from slotpaint.editing.adjustments import UNADJUSTED, Adjustment
from slotpaint.editing.brush import Marks, marks_of, reassigned
from slotpaint.editing.drawn.arranging import Arranger
from slotpaint.editing.drawn.drawing import Renderer, Vector
from slotpaint.editing.drawn.layers import FAINT, Move, reshaped, with_object, with_part
from slotpaint.editing.drawn.prompts import DrawnResolver
from slotpaint.editing.drawn.reading import Reading, reframed
from slotpaint.editing.prompts import stack, with_masks
from slotpaint.editing.recolouring import recoloured
from slotpaint.editing.references import Slot
from slotpaint.imaging.framing import SQUARE, Frame
from slotpaint.imaging.masks import mask_images
from slotpaint.imaging.pictures import on_white, to_image, to_tensor
from slotpaint.memory import need, room_to_edit
from slotpaint.model.filters import dilate, enclosed, floats, levels, ramp, resize
from slotpaint.model.interface import Movable, Prompt
from slotpaint.model.portraits import Floats, Pixels

# A slot that has more than this share of the picture's border is its background.
BORDER_SHARE = 0.5
# What an adjustment has covered by more than this many levels is painted over when it is undone.
STALE = 50
# Bytes for each pixel of a picture in which a slot is adjusted, which is done in floats at its own size.
ADJUSTING_BYTES = 48


@dataclass(frozen=True)
class Base:
    """A picture to draw into, and the slots that it shows."""

    reading: Reading
    slots: Sequence[Slot]
    preserve: bool = True
    """If false, the drawing only takes the picture's size and frame."""

    def showing(self, slot: Slot) -> Slot | None:
        return next((shown for shown in self.slots if list(shown.vector) == list(slot.vector)), None)


@dataclass(frozen=True)
class _Group:
    """Slots that are adjusted as one: an object, or those of one concept."""

    indices: list[int]
    how: Adjustment
    axis: float | None
    """The x that a part is mirrored about. An object has None."""
    is_own: bool
    """Whether the base shows it, so that its strokes describe pixels which are there already."""

    def share(self, masks: Pixels) -> Floats:
        return floats(masks[..., self.indices].sum(-1))

    def corrected(self, masks: Pixels) -> Move:
        """Return its mask after the strokes, and how that moves."""
        return Move(marks_of(self.how.strokes, masks.shape).applied(_clean(self.share(masks))), self.how, self.axis)

    def marked(self, added: Floats, erased: Floats) -> dict[int, Marks]:
        """Return marks for its slots. The first takes all that is added."""
        return {index: Marks(added * (index == self.indices[0]), erased) for index in self.indices}


def _clean(mask: Floats) -> Floats:
    """A model's masks have faint stains, which are left out."""
    return ramp(mask, FAINT, 1 - FAINT)


def _border_shares(masks: Pixels) -> Floats:
    return floats(np.concatenate([masks[0], masks[-1], masks[:, 0], masks[:, -1]]).mean(0))


def _subject(masks: Pixels) -> Floats:
    """Return the mask of all but the background."""
    return 1 - _clean(floats(masks[..., _border_shares(masks).argmax()]))


class Adjuster:
    """Draws one request's prompts, into `base` or else whole."""

    def __init__(self, renderer: Renderer, arranger: Arranger, resolver: DrawnResolver, base: Base | None) -> None:
        self._renderer = renderer
        self._model = renderer.model
        self._arranger = arranger
        self._resolver = resolver
        self._into = base.reading if base else None
        self._base = base if base and base.preserve else None
        self._side = side = self._model.settings.output_size
        self._frame = base.reading.frame if base else Frame(side, side, 0, 0, side)
        self._window = base.reading.window if base else None

    def _masks(self, slots: Sequence[Slot], picture: Image.Image) -> Pixels:
        """Return the model's own masks (height, width, slots) in a picture of these slots."""
        view = to_tensor(self._frame.view(on_white(picture), self._model.settings.image_size))
        masks = mask_images(self._renderer.masks(stack(slots), view), self._frame, self._side, self._window)
        return np.dstack(list(map(np.asarray, masks)))

    def _resting(self, slots: Sequence[Slot]) -> list[Slot]:
        """Return the slots with the shifts that keep a tower's blocks on each other, once some are resized."""
        resting = list(slots)
        for index, drop in self._arranger.drops(slots).items():
            how = slots[index].adjustment
            x, y = how.shift or (0, 0)
            y += drop * self._frame.side / self._frame.height
            resting[index] = slots[index].with_adjustment(replace(how, shift=(x, min(max(y, -1), 1))))
        return resting

    def _shown(self, slots: Sequence[Slot]) -> set[Vector]:
        """Return the vectors that the base shows as they are asked for. A changed block unsettles its whole tower."""
        if (base := self._base) is None:
            return set()
        old, new = ({tuple(slot.vector): slot.adjustment.look for slot in each} for each in (base.slots, slots))
        shown = {vector for vector in new if old.get(vector) == new[vector]}
        for prompt in (base.slots, slots):
            for tower in self._arranger.towers(prompt):
                if not (blocks := {tuple(prompt[index].vector) for index in tower}) <= shown:
                    shown -= blocks
        return shown

    def _groups(self, slots: Sequence[Slot], pending: bool = False) -> list[_Group]:
        """Return the adjusted slots. With `pending`, what the base shows already is left out."""
        members = defaultdict[tuple[object, Adjustment, float | None, bool], list[int]](list)
        adjusted = {index: how for index, slot in enumerate(slots) if (how := slot.adjustment).given}
        done = self._shown(slots) if pending and adjusted else set()
        for index, how in adjusted.items():
            if tuple((slot := slots[index]).vector) not in done:
                is_object = self._model.centre_of(stack([slot])[0])
                name, axis = (index, None) if is_object else (slot.concept, self._frame.outside(0.5, 0.5)[0])
                members[name, how, axis, bool(self._base and self._base.showing(slot))].append(index)
        return [_Group(indices, *key[1:]) for key, indices in members.items()]

    def _in_mirror(self, group: _Group, slots: Sequence[Slot]) -> list[Move]:
        """Return the mask of an object's reflection and how that moves, if it has one."""
        model, frame, index, vectors = self._model, self._frame, group.indices[0], stack(slots)
        if not (isinstance(model, Movable) and (centre := model.centre_of(vectors[index]))):
            return []
        if (masks := model.reflections(vectors[None].to(model.device))) is None or masks[0, index].max() < 0.5:
            return []
        mask = frame.restore(to_image(masks[0, index, None]), self._side)
        goal = frame.inside(*np.add(frame.outside(*centre), group.how.shift or (0, 0)))
        new, old = (frame.outside(*model.mirrored(place)) for place in (goal, centre))
        x, y = np.subtract(new, old).tolist()
        return [Move(_clean(floats(np.asarray(mask))), replace(group.how, shift=(x, y)), None)]

    def _covered(self, group: _Group, base: Base) -> Floats:
        """Return all of the square that an adjustment may have changed, with any gap filled behind the subject."""
        masks = self._masks(base.slots, base.reading.picture)
        own = group.corrected(masks)
        covered = enclosed(own(own.mask) > 0.5) * dilate(1 - _subject(masks), 2) * bool(group.how.movement)
        for move in (own, *self._in_mirror(group, base.slots)):
            covered = np.maximum(covered, resize(np.maximum(move.mask, move(move.mask)), covered.shape))
        stale = Image.fromarray(levels(covered)).resize(base.reading.picture.size, Image.Resampling.BILINEAR)
        return dilate(np.asarray(self._frame.view(stale, self._side)) > STALE, 2)

    def _marks(self, slots: Sequence[Slot]) -> Marks | None:
        """Return what a drawing of these slots must paint over and must spare, besides what the model sees change."""
        base = self._base
        if base is None or not (groups := self._groups(base.slots)):
            return None
        kept, shown = {tuple(slot.vector) for slot in slots}, self._shown(slots)
        added, erased = np.zeros((2, self._side, self._side), np.float32)
        for group in groups:
            if (vector := tuple(base.slots[group.indices[0]].vector)) not in kept:
                marks = marks_of(reframed(group.how, self._frame, SQUARE).strokes, added.shape)
                added, erased = np.maximum(added, marks.added), np.maximum(erased, marks.erased)
            if group.how.look != UNADJUSTED and vector not in shown:
                added = np.maximum(added, self._covered(group, base))
        return Marks(added, erased * (1 - added))

    def _plain(self, prompts: Sequence[Sequence[Slot]]) -> list[Image.Image]:
        resolver, base = self._resolver, self._base
        vectors = [Prompt(stack(slots), resolver.seed, resolver.temperature) for slots in prompts]
        if base is None:
            return self._renderer.draw_whole(vectors, self._into)
        marks = list(map(self._marks, prompts))
        return self._renderer.draw_into(base.reading, stack(base.slots), vectors, marks, resolver.tinted)

    def _with_base_strokes(self, slot: Slot) -> Slot:
        shown = self._base.showing(slot) if self._base else None
        return replace(slot, strokes=shown.strokes) if shown and not slot.strokes else slot

    def draw(self, prompts: Sequence[Sequence[Slot]], masks: bool) -> list[tuple[Image.Image, list[Slot]]]:
        """Return each prompt's picture and its slots, which have their masks if `masks` is set."""
        prompts = [list(map(self._with_base_strokes, slots)) for slots in prompts]
        if base := self._base:
            given = {tuple(slot.vector): slot.strokes for slots in prompts for slot in slots}
            shown = [replace(slot, strokes=slot.strokes or given.get(tuple(slot.vector), ())) for slot in base.slots]
            self._base = Base(base.reading, self._resting(shown))
        drawn = []
        resting = list(map(self._resting, prompts))
        for asked, slots, picture in zip(prompts, resting, self._plain(resting), strict=True):
            if masks or self._groups(slots, pending=True):
                plain_masks = self._masks(slots, picture)
                slots = self._with_backgrounds_unmoved(slots, plain_masks)
                # A kept slot brings strokes of its own, which a server cannot tell from the request.
                need(ADJUSTING_BYTES * picture.width * picture.height * bool(self._groups(slots, pending=True)))
                with room_to_edit(picture.width * picture.height):
                    picture = self._adjusted(slots, picture, plain_masks)
                slots = self._with_masks(slots, plain_masks) if masks else slots
            for index in self._arranger.drops(asked):
                slots[index] = slots[index].with_adjustment(asked[index].adjustment)
            drawn.append((picture, slots))
        return drawn

    def _with_backgrounds_unmoved(self, slots: list[Slot], masks: Pixels) -> list[Slot]:
        for group in self._groups(slots, pending=True):
            border = _border_shares(masks)[group.indices].sum()
            if len(group.indices) == len(slots) or (border > BORDER_SHARE and group.axis is not None):
                for index in group.indices:
                    slots[index] = slots[index].with_adjustment(self._resolver.without_movement(group.how))
        return slots

    def _adjusted(self, slots: Sequence[Slot], picture: Image.Image, masks: Pixels) -> Image.Image:
        groups = self._groups(slots, pending=True)
        moved = frozenset(index for group in groups if group.how.movement for index in group.indices)
        towers = self._arranger.towers(slots)
        above = {index: set(tower[level + 1 :]) for tower in towers for level, index in enumerate(tower)}

        @cache
        def without(indices: frozenset[int]) -> Image.Image:
            rest = [slot for index, slot in enumerate(slots) if index not in indices]
            return self._plain([rest])[0] if indices and rest else picture

        result = bare = without(moved)
        groups.sort(key=lambda group: (bool(group.how.movement), -len(above.get(group.indices[0], ()))))
        for group in groups:
            how = group.how
            # A block is lifted from under those that will be put back on it, so that its top is whole.
            lifted = moved & above.get(group.indices[0], set()) if how.movement else frozenset()
            source = without(lifted) if how.movement else result
            own_masks = masks
            if lifted:
                own_masks = np.zeros_like(masks)
                left = [index for index in range(len(slots)) if index not in lifted]
                own_masks[..., left] = self._masks([slots[index] for index in left], source)
            if how.strokes and not group.is_own:
                marks = marks_of(how.strokes, masks.shape)
                source = reshaped(source, without(moved.union(group.indices)), _clean(group.share(own_masks)), marks)
            if (own := group.corrected(own_masks)).mask.max() < 0.5:
                self._resolver.ignored(how.look.given, "nothing shows of this slot")
            moves = [*self._in_mirror(group, slots), own]
            for move in moves:
                source = recoloured(source, levels(move.mask), how.colour) if how.colour else source
            if not how.movement:
                result = source
            elif group.axis is None:
                result = with_object(result, source, without(lifted.union(group.indices)), moves, bool(towers))
            else:
                rest = [slot for index, slot in enumerate(slots) if index not in moved] or slots
                subject = (_subject(masks) - _clean(group.share(masks))).clip(0)
                result = with_part(result, source, own, subject, _subject(self._masks(rest, bare)))
        if self._window is None:
            return result
        # The matte around a picture's window stays as it was.
        changed = (np.asarray(result) != np.asarray(picture)).any(-1)
        return self._window.around(result, picture, Image.fromarray(changed).convert("L"))

    def _with_masks(self, slots: Sequence[Slot], masks: Pixels) -> list[Slot]:
        """Return the slots with the model's `masks`, corrected and moved as their adjustments say."""
        groups = self._groups(slots)
        brushed = (group.marked(*marks_of(group.how.strokes, masks.shape)) for group in groups if group.how.strokes)
        masks = reassigned(masks, {index: marks for each in brushed for index, marks in each.items()})
        for group in groups:
            if group.how.movement:
                mask = group.share(masks)
                masks = reassigned(masks, group.marked(Move(mask, group.how, group.axis)(mask), np.ones_like(mask)))
        return with_masks(slots, [Image.fromarray(np.ascontiguousarray(mask)) for mask in np.moveaxis(masks, -1, 0)])

    def located(self, slots: Sequence[Slot], picture: Image.Image) -> list[Slot]:
        """Return the slots with masks of where they show in `picture`."""
        located = self._with_masks(self._resting(slots), self._masks(slots, picture))
        return [slot.with_adjustment(asked.adjustment) for slot, asked in zip(located, slots, strict=True)]

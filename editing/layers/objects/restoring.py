"""Give an exported picture the objects that it was drawn from."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from slotpaint.editing.adjustments import Adjustment
from slotpaint.editing.layers.objects.layer import ObjectLayer
from slotpaint.editing.outlines import Outline, Outlines
from slotpaint.editing.recipes import Recipe
from slotpaint.errors import InputError
from slotpaint.model.cutouts import Clicks, Cutout, Instance, Reading, box_iou, box_on_grid, on_grid, together
from slotpaint.model.filters import distance_to, resize
from slotpaint.model.portraits import Floats, Pixels

# Two boxes with more than this IoU are of the same object.
SAME_BOX = 0.6
# So are two masks, if either holds this much of the other.
SAME_MASK = 0.5


def _clicks(stored: Cutout) -> Clicks:
    """Return a box and a point, which find about the same object even in a copy that has lost its outlines."""
    depth = distance_to(np.pad(stored.mask, 1) == 0)[1:-1, 1:-1]
    row, column = np.add(np.unravel_index(depth.argmax(), depth.shape), (stored.rows.start, stored.columns.start))
    x, y = (np.add((column, row), 0.5) / stored.picture.shape[1::-1]).tolist()
    return Clicks(((on_grid(x), on_grid(y)),), box=box_on_grid(stored.bounds))


def _instance(picture: Pixels, shown: Pixels, outline: Outline) -> Instance | None:
    if (mask := resize(shown, picture.shape)).max() < 128:
        return None
    cutout = replace(Cutout.of(picture, mask).with_rim(), is_scenery=outline.is_scenery)
    return Instance(_clicks(Cutout.of(shown[..., None], shown)), cutout, outline.category)


class RestoredReading(Reading):
    """It lists the stored outlines, and leaves anything else that is pointed at to the model's own reading."""

    def __init__(self, reading: Reading, picture: Pixels, outlines: Outlines) -> None:
        self._reading = reading
        self._picture = picture
        found = {
            label: instance
            for label, outline in outlines.objects.items()
            if (instance := _instance(picture, (outlines.labels == label) * np.uint8(255), outline))
        }
        self._carried = {
            instance: [found[other] for other in outlines.objects[label].carries if other in found]
            for label, instance in found.items()
        }
        self.objects = sorted(found.values(), key=lambda instance: instance.cutout.bounds[3])

    def carried_by(self, carrier: Instance) -> list[Instance]:
        return self._carried.get(carrier, [])

    def _meant(self, clicks: Clicks) -> Sequence[Instance]:
        """Return the listed objects that some clicks mean, if they mean nothing else."""
        plain = replace(clicks, carrying=False)
        if listed := [each for each in self.objects if each.clicks == plain]:
            return listed
        if plain == Clicks() and (subject := self._reading.select(clicks)):
            own = subject.cutout
            return [each for each in self.objects if max(own.holds(each.cutout), each.cutout.holds(own)) > SAME_MASK]
        held = [each for point in clicks.inside for each in self.objects if each.cutout.covers(point)]
        return held if plain == Clicks(clicks.inside) and len(held) == len(clicks.inside) else []

    def select(self, clicks: Clicks) -> Instance | None:
        if not (meant := self._meant(clicks)):
            return self._reading.select(clicks)
        carried = [each for carrier in meant for each in self.carried_by(carrier) if clicks.carrying]
        named = replace(meant[0].clicks, carrying=True) if len(meant) == 1 else clicks
        return together(named, [*meant, *carried])

    def refined(self, instance: Instance, close: bool) -> Cutout:
        is_restored = all(each in self._carried for each in instance.members or [instance])
        return self._reading.refined(instance, close and not is_restored)

    def describe(self, cutout: Cutout | None) -> Floats:
        return self._reading.describe(cutout)

    def ground(self) -> Floats:
        return self._reading.ground()


def with_stored_strokes(layers: list[ObjectLayer], recipe: Recipe | None) -> list[ObjectLayer]:
    """Make the corrections of a recipe that has no outlines again, each to the object that it then fits."""
    for stored in recipe.slots if recipe else ():
        if stored.fitting_strokes and stored.bounds:
            fits = {}
            for index, layer in enumerate(layers):
                with suppress(InputError):
                    if layer.cutout and not layer.outlined and box_iou(layer.cutout.bounds, stored.bounds):
                        new = layer.adjusted(Adjustment(strokes=stored.fitting_strokes))
                        fits[box_iou(new.bounds(new.picture), stored.bounds)] = index, new
            if max(fits, default=0) > SAME_BOX:
                index, layers[index] = fits[max(fits)]
    return layers

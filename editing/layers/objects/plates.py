"""A picture without some of its objects. Filling their holes is slow, so what changed is kept for the next edit."""

import hashlib
import threading
from collections.abc import Hashable, Sequence
from typing import NamedTuple
from weakref import ref

from cachetools import LRUCache, cached
from PIL import Image

from slotpaint.editing.layers.objects.layer import ObjectLayer
from slotpaint.editing.references import UploadId
from slotpaint.model.cutouts import Cutout, CutsOut
from slotpaint.model.portraits import Pixels
from slotpaint.model.sprites import as_array

# The whole of a 12-megapixel picture fits.
CACHED_BYTES = 40 * 2**20
ENTRY_BYTES = 2**14


class Patch(NamedTuple):
    pixels: Pixels
    corner: tuple[int, int]


def _checksum(pixels: Pixels) -> bytes:
    return hashlib.sha256(pixels.tobytes()).digest()


def _identity(cutout: Cutout) -> Hashable:
    """Strokes make a new `Cutout` in each request, so objects are compared by what they hold."""
    halo = cutout.halo and _identity(cutout.halo)
    return cutout.bounds, _checksum(cutout.mask), cutout.is_scenery, halo


def _key(model: CutsOut, background: ObjectLayer, *groups: Sequence[Cutout]) -> Hashable:
    named = background.upload and UploadId.of(background.id)
    picture = named.digest if named else (background.picture.shape, _checksum(background.picture))
    return ref(model), picture, background.seed, *(tuple(map(_identity, group)) for group in groups)


@cached(LRUCache(CACHED_BYTES, lambda patch: ENTRY_BYTES + patch.pixels.nbytes), _key, condition=threading.Condition())
def _patch(model: CutsOut, background: ObjectLayer, removed: Sequence[Cutout], staying: Sequence[Cutout]) -> Patch:
    pixels = as_array(background.full_picture())
    box = model.erase(pixels, removed, staying, background.seed)
    return Patch(pixels[box].copy(), (box[1].start, box[0].start))


def plate_of(
    model: CutsOut, background: ObjectLayer, removed: Sequence[Cutout], staying: Sequence[Cutout]
) -> Image.Image:
    """Return a copy of a background's picture that lacks the `removed` objects."""
    patch = _patch(model, background, removed, staying) if removed else None
    plate = background.full_picture().copy()
    if patch:
        plate.paste(Image.fromarray(patch.pixels), patch.corner)
    return plate

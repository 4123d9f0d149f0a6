"""What an object model learns in closed form before its first step, and the labels that guide the rest."""

from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.events import say, track
from slotpaint.model.families.objects.backgrounds import trust
from slotpaint.model.families.objects.network import ObjectSlate
from slotpaint.model.families.objects.settings import ObjectSettings
from slotpaint.model.nn.layers import cell_centres
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.recipes.objects import figures

START = "start.pt"
FITTED_PICTURES = 1200
CENTRAL_PICTURES = 150
TOLERANCES = (9.0, 9.0, 9.0, 9.0, 0.15, 0.06, 0.03, 0.02, 0.02)
BORDER = 0.85
SHADED = 0.05


def _solve_each(weights: Tensor, factors: Tensor, targets: Tensor) -> Tensor:
    """Solve a least-squares problem for each row of `weights` (n, m).

    The result (n, k, rank) mixes `factors` (m, rank) into `targets` (n, k, m).
    """
    rank = factors.shape[1]
    weights = weights / weights.sum(1, keepdim=True).clamp_min(1e-20)
    grams = (weights @ (factors[:, :, None] * factors[:, None]).flatten(1)).view(-1, rank, rank)
    weighted = ((targets * weights[:, None]).flatten(0, 1) @ factors).view(len(weights), -1, rank)
    solved: Tensor = torch.linalg.solve(grams + 1e-5 * torch.eye(rank), weighted.mT)
    return solved.mT


def _zones(pixels: Tensor, bare: Tensor, count: int) -> Tensor:
    """Cluster the pixels by the colours that they take, starting from horizontal bands. Return (count, pixels)."""
    zones = F.one_hot(torch.arange(pixels.shape[-1]) * count // pixels.shape[-1]).T.float()
    for _ in range(4):
        usual = (pixels * bare[:, None]) @ zones.T / (bare @ zones.T + 1)[:, None]
        misfits = [((pixels - colour[..., None]).square().sum(1) * bare).sum(0) for colour in usual.unbind(-1)]
        zones = F.one_hot(torch.stack(misfits).argmin(0), count).T.float()
    return zones


def _fit_backgrounds(model: ObjectSlate, images: Tensor, covered: Tensor) -> None:
    """Fit low-rank backgrounds by alternating least squares, trusting ever fewer of the pixels that they miss.

    A picture's mix is taken from its border alone, or a map would be spent on a place where shadows often fall.
    """
    backgrounds = model.backgrounds
    rank = model.settings.textures
    pixels = images.flatten(2)
    bare = 1 - F.max_pool2d(covered.float(), 3, 1, 1).flatten(1)
    zones = _zones(pixels[:100], bare[:100], len(backgrounds.zones))
    rims = zones * (cell_centres(images.shape[-1]).abs().amax(1) > BORDER)
    # Shadows reach the border too, so the start is from the pictures whose objects keep furthest from it.
    outwards = ((1 - bare) * cell_centres(images.shape[-1]).pow(4).sum(1)).sum(1)
    central = outwards.argsort()[: max(len(images) // 3, CENTRAL_PICTURES)]
    starts = []
    for rim in rims:
        central_pixels = pixels[central]
        weights = (bare[central] * rim)[:, None]
        mean = (central_pixels * weights).sum(2, True) / (weights.sum(2, True) + 1)
        filled = torch.lerp(mean, central_pixels, weights) * rim
        starts.append(torch.svd_lowrank(filled.flatten(0, 1), rank + 8)[2][:, :rank].T * rim.sum().sqrt())
    maps = torch.stack(starts)
    weights = bare + 1e-4
    for tolerance in TOLERANCES:
        mixes = torch.cat([_solve_each(weights * rim, m.T, pixels) for m, rim in zip(maps, rims, strict=True)], -1)
        errors = pixels - mixes @ maps.flatten(0, 1)
        weights = (bare + 1e-4) * trust(errors, tolerance)
        if model.settings.shadows:
            # What is darker than expected may be a shadow, even in a place that is shaded more often than not.
            weights *= torch.where(errors.sum(1) < -SHADED, 0.02, 1)
        # Mixes of unit size keep the solving well conditioned.
        mixes = mixes.flatten(0, 1) / mixes.square().mean((0, 1)).sqrt()
        solved = _solve_each(weights.T.repeat_interleave(3, 1), mixes, pixels.flatten(0, 1).T[:, None])
        maps = solved[:, 0].T.reshape(maps.shape)
        maps = torch.linalg.qr(maps.mT).Q.mT * zones.sum(1).sqrt()[:, None, None]
    backgrounds.maps[:] = maps
    backgrounds.zones[:] = zones
    backgrounds.bare[:] = bare.mean(0) ** 4 + 1e-3
    mixes = torch.cat([backgrounds.read(batch) for batch in torch.split(images, 32)])[..., : 3 * rank]
    backgrounds.mean[:] = mixes.mean(0)
    backgrounds.scale[:] = mixes.std(0) + 1e-3


def _find_objects(model: ObjectSlate, images: Tensor, appearances: Tensor) -> Tensor:
    """Return the labels (batch, side, side) of the objects that the backgrounds `appearances` do not explain."""
    settings = model.settings
    unlike = figures.unlike_background(images, model.backgrounds(appearances), settings.shadows)
    single = settings.arrangement == "single"
    return torch.stack([figures.split(image, figure, single) for image, figure in zip(images, unlike, strict=True)])


@torch.no_grad()
def write_start(run: Path, data: Dataset, settings: ObjectSettings) -> None:
    """Fit the backgrounds, the codec and any mirror, and save them with each picture's background and labels."""
    say("Fitting the background, and finding objects." if data.labels is None else "Fitting the background.")
    torch.manual_seed(0)
    model = ObjectSlate(settings)
    all_rows = torch.arange(data.trained_on)
    rows = data.unrelated_rows(FITTED_PICTURES)
    images = data.images(rows).contiguous()

    given = partial(data.labels_at, side=settings.image_size)
    covered = torch.zeros_like(images[:, 0], dtype=torch.bool) if data.labels is None else given(rows) > 0
    if data.labels is None or settings.mirror:
        covered |= torch.stack([figures.unlike_border(image, settings.shadows) for image in images])
    _fit_backgrounds(model, images, covered)
    model.codec.fit(images)
    # As they will be stored, so that training makes up for the rounding.
    model.half().float()

    batches = track(torch.split(all_rows, 8), "Reading backgrounds")
    backgrounds = torch.cat([model.backgrounds.read(data.images(batch).contiguous()) for batch in batches])
    if settings.mirror:
        model.sprites.mirror[:] = figures.fit_mirror(
            images[:400], _find_objects(model, images[:400], backgrounds[rows[:400]])
        )
    if data.labels is None:
        batches = track(torch.split(all_rows, 16), "Finding objects")
        labels = torch.cat(
            [_find_objects(model, data.images(batch).contiguous(), backgrounds[batch]) for batch in batches]
        )
        if settings.mirror:
            labels = torch.stack([figures.without_reflections(objects, model.sprites.mirror) for objects in labels])
    else:
        labels = torch.cat([given(batch) for batch in torch.split(all_rows, 256)])
    torch.save({"model": model.state_dict(), "grounds": backgrounds, "labels": labels}, run / START)

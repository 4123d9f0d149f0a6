"""How well a model redraws pictures that it was not trained on, in numbers and as a sheet."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from einops import rearrange
from PIL import Image
from torch import Tensor

from slotpaint.imaging.pictures import jpeg_bytes, read_picture, to_image, to_tensor
from slotpaint.imaging.sheets import mask_colour
from slotpaint.model.decoding.batch import decode
from slotpaint.model.interface import DrawingModel, Prompt
from slotpaint.training.data.dataset import Dataset

# The warning on foreign pictures allows this multiple of the misfit that 99% of held-out pictures stay under.
MISFIT_ALLOWANCE = 1.5
SHEET_COLUMNS = 6
VARIANCE_PICTURES = 64


@dataclass(frozen=True)
class Scores:
    """Mean PSNR in dB, at the size that the model reads and at the size that it paints."""

    pictures: int
    from_tokens: tuple[float, float]
    from_slots: tuple[float, float]
    explained: float = 0
    """The share of the pictures' variance that is drawn from their slots, at the size that the model reads."""


def _while_time_lasts(model: DrawingModel, data: Dataset, seconds: float) -> Iterator[Tensor]:
    """Yield the held-out rows a batch at a time, until `seconds` have passed."""
    until = time.monotonic() + seconds
    for rows in torch.split(data.held_out_rows(), model.settings.chunk):
        yield rows
        if time.monotonic() > until:
            return


def _redraw(model: DrawingModel, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the images as painted from their own tokens, their masks, and the images drawn from their slots alone."""
    images = images.to(model.device)
    slots, masks = model.segment(images)
    decoded = model.generate([Prompt(own) for own in slots], decode)
    tokens = model.tokenize(images)
    paint = partial(model.paint, size=model.settings.output_size)
    return paint(tokens if tokens.numel() else decoded).cpu(), masks.cpu(), paint(decoded).cpu()


@torch.inference_mode()
def sample_sheet(model: DrawingModel, data: Dataset) -> Image.Image:
    """Return four rows: held-out pictures, the same from their tokens, their masks, and the same from their slots."""
    rows = data.held_out_rows()[:: data.group_size][: min(SHEET_COLUMNS, model.settings.chunk)]
    from_tokens, masks, from_slots = _redraw(model, data.images(rows))
    colours = torch.tensor([mask_colour(slot) for slot in range(masks.shape[1])]) / 255
    shown = F.interpolate(torch.einsum("bkyx,kc->bcyx", masks, colours), from_slots.shape[-1])
    strips = [data.large_images(rows), from_tokens, shown, from_slots]
    return to_image(rearrange(strips, "row column c y x -> c (row y) (column x)"))


@torch.inference_mode()
def held_out_scores(model: DrawingModel, data: Dataset, seconds: float) -> Scores:
    """Score as many held-out pictures as `seconds` allow."""
    errors = []
    for rows in _while_time_lasts(model, data, seconds):
        from_tokens, _, from_slots = _redraw(model, data.images(rows))
        wrong = [drawn - data.large_images(rows) for drawn in (from_tokens, from_slots)]
        sizes = model.settings.sides
        errors.append(torch.stack([F.adaptive_avg_pool2d(e, n).square().mean((1, 2, 3)) for e in wrong for n in sizes]))
    psnrs = -10 * torch.cat(errors, 1).clamp_min(1e-6).log10()
    means = psnrs.mean(1).tolist()
    variance = data.images(data.unrelated_rows(VARIANCE_PICTURES)).var(0).mean() + 1e-6
    explained = 1 - float(torch.cat(errors, 1)[2].mean() / variance)
    return Scores(psnrs.shape[1], (means[0], means[1]), (means[2], means[3]), explained)


@torch.inference_mode()
def misfit_limit(model: DrawingModel, data: Dataset, seconds: float) -> float:
    """Return the misfit above which a picture is foreign, calibrated on held-out pictures and their JPEGs."""

    def as_jpeg(picture: Tensor) -> Tensor:
        compressed = read_picture(jpeg_bytes(Image.fromarray(picture.numpy()), 60))
        return F.adaptive_avg_pool2d(to_tensor(compressed), model.settings.image_size)

    misfits = []
    for rows in _while_time_lasts(model, data, seconds):
        images = torch.cat([data.images(rows), torch.stack([as_jpeg(data.large[row]) for row in rows])])
        misfits.append(model.encode(images.to(model.device)).misfit.cpu())
    return round(MISFIT_ALLOWANCE * float(torch.cat(misfits).quantile(0.99)), 6)

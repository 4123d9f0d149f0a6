"""The encoder of objects. Each cell votes for its object's centre, and slots compete for the cells by those votes."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.families.objects.settings import ObjectSettings
from slotpaint.model.nn.layers import FeedForward, axis_centres, cell_centres, position_table
from slotpaint.model.nn.resizing import enlarged

STRIDE = 4
FINDER_WIDTH = 32
READER_WIDTH = 160
# Votes agree when they are about this near, as a share of the span.
AGREEMENT = 0.07
# Two objects' centres are at least this share of the span apart.
APART = 0.2
# An object needs the votes of more cells than this.
FEWEST_VOTES = 1.6


class Votes(NamedTuple):
    """What each cell of a grid over the picture says about the object that it shows."""

    figure: Tensor
    """(batch, cells): the logit that a cell shows an object."""
    centres: Tensor
    """(batch, cells, 2): that object's (y, x), from -1 to 1."""


class Finder(nn.Module):
    """Finds the objects' centres: a CNN casts votes, and slots cluster them."""

    grid: Tensor

    def __init__(self, settings: ObjectSettings) -> None:
        super().__init__()
        side = settings.image_size // STRIDE
        width = FINDER_WIDTH
        self.span = 2 * settings.span / settings.image_size
        self.iterations = settings.iterations
        self.single = settings.arrangement == "single"
        self.stem = nn.Conv2d(4, width, 6, STRIDE, 1)
        self.position = position_table(1, width, side, side)
        self.layers = nn.ModuleList(nn.Conv2d(width, width, 3, 1, reach, reach) for reach in (1, 2, 3))
        self.head = nn.Sequential(FeedForward(width, 2 * width), nn.Linear(width, 3))
        self.register_buffer("grid", cell_centres(side), persistent=False)

    def forward(self, views: Tensor) -> Votes:
        """Return the cells' votes for `views` (batch, 4, side, side), which `with_novelty` makes."""
        hidden = self.stem(views.contiguous(memory_format=torch.channels_last)) + self.position
        for layer in self.layers:
            hidden = hidden + layer(F.relu(hidden))
        figure, offsets = self.head(hidden.flatten(2).mT).split([1, 2], -1)
        return Votes(figure[..., 0], self.grid + 0.15 * self.span * offsets)

    def _distances(self, a: Tensor, b: Tensor) -> Tensor:
        """Return the squared distances (batch, n, m) between two sets of points, in units of the span."""
        return torch.cdist(a, b).square() / self.span**2

    def attend(self, votes: Votes, centres: Tensor, present: Tensor) -> Tensor:
        """Return each slot's share of each cell, (batch, slots, cells). What is left over is background."""
        logits = -self._distances(centres, votes.centres) / (2 * AGREEMENT**2) - 1e5 * ~present[..., None]
        return logits.softmax(1) * votes.figure.sigmoid()[:, None] * present[..., None]

    def seek(self, votes: Votes, count: int) -> tuple[Tensor, Tensor]:
        """Return centres (batch, count, 2), and which of them are objects. Slots start where the most votes agree."""
        distances = self._distances(votes.centres, votes.centres)
        unclaimed = votes.figure.sigmoid()
        unclaimed = unclaimed * (unclaimed > 0.2)
        agreeing = torch.ones_like(distances) if self.single else (-distances / (2 * AGREEMENT**2)).clamp_min(-30).exp()
        rows = torch.arange(len(distances), device=distances.device)
        starts = []
        strengths = []
        for _ in range(count):
            strength, cell = ((agreeing @ unclaimed[..., None])[..., 0] * (unclaimed > 0)).max(1)
            starts.append(votes.centres[rows, cell])
            strengths.append(strength)
            unclaimed = unclaimed * (distances[rows, cell] > APART**2)
        centres = torch.stack(starts, 1)
        present = torch.stack(strengths, 1) > FEWEST_VOTES
        for _ in range(self.iterations):
            near = 1 if self.single else self._distances(centres, votes.centres) < APART**2
            centres = F.normalize(self.attend(votes, centres, present).square() * near, 1, -1) @ votes.centres
        return centres, present


class GlimpseEncoder(nn.Module):
    """Reads a slot's value from a glimpse around its centre, so that an object looks the same wherever it is."""

    steps: Tensor

    def __init__(self, settings: ObjectSettings) -> None:
        super().__init__()
        self.half_span = settings.span / settings.image_size
        self.cnn = nn.Sequential(
            *(layer for a, b in ((5, 24), (24, 32), (32, 48)) for layer in (nn.Conv2d(a, b, 4, 2, 1), nn.ReLU()))
        )
        self.seen = nn.Linear(48 * (settings.sprite // 8) ** 2, READER_WIDTH)
        self.known = nn.Linear(5, READER_WIDTH)
        self.head = nn.Sequential(
            FeedForward(READER_WIDTH, READER_WIDTH),
            FeedForward(READER_WIDTH, READER_WIDTH),
            nn.LayerNorm(READER_WIDTH),
            nn.Linear(READER_WIDTH, settings.slot_width + 2),
        )
        self.register_buffer("steps", axis_centres(settings.sprite), persistent=False)

    def forward(self, views: Tensor, attention: Tensor, centres: Tensor) -> tuple[Tensor, Tensor]:
        """Return the slots' appearances (batch, slots, slot_width) and their refined centres (batch, slots, 2)."""
        batch, slots, cells = attention.shape
        size = views.shape[-1]
        rows, columns = sampling(centres[..., None] + self.half_span * self.steps, size).unbind(2)
        owned = enlarged(attention.view(batch, slots, 1, size // STRIDE, cells * STRIDE // size), size)
        strips = torch.unflatten(rows.flatten(1, 2)[:, None] @ views, 2, (slots, -1)).transpose(1, 2)
        glimpses = (torch.cat([strips, rows[:, :, None] @ owned], 2).flatten(2, 3) @ columns.mT).flatten(0, 1)
        glimpses = torch.unflatten(glimpses, 1, (5, -1))
        colours = (glimpses[:, :3] * glimpses[:, 4:]).sum((2, 3)) / (glimpses[:, 4:].sum((2, 3)) + 1)
        features = self.seen(self.cnn(glimpses.contiguous(memory_format=torch.channels_last)).flatten(1))
        output = self.head(features + self.known(torch.cat([colours, centres.flatten(0, 1)], 1))).view(batch, slots, -1)
        shifts, looks = output[..., :2], output[..., 2:]
        return F.layer_norm(looks, looks.shape[-1:]), centres + 0.04 * self.half_span * shifts


def sampling(positions: Tensor, side: int) -> Tensor:
    """Return the weights (..., side) that interpolate a row of `side` values at `positions` in [-1, 1]."""
    cells = (positions[..., None] + 1) * (side / 2) - 0.5
    return F.relu(1 - (cells - torch.arange(side, device=positions.device)).abs())


def with_novelty(images: Tensor, backgrounds: Tensor) -> Tensor:
    """Return the encoder's input (batch, 4, side, side): the colours, and how far each is from the background's."""
    return torch.cat([4 * images - 2, (8 * (images - backgrounds).abs().amax(1, keepdim=True)).tanh() * 2], 1)

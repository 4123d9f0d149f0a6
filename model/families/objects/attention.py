"""Pictures to object slots. Each cell votes for its object's centre, and slots compete for the cells by those votes."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.families.objects.settings import ObjectSettings
from slotpaint.model.nn.layers import FeedForward, cell_centres, position_table
from slotpaint.model.nn.resizing import enlarged

STRIDE = 4
FINDER_WIDTH = 32
READER_WIDTH = 160
# As shares of the span: how near votes must be to agree, and how far apart two objects' centres are at least.
AGREEMENT = 0.07
APART = 0.2
# Of cells, for an object to be there.
FEWEST_VOTES = 1.6


class Votes(NamedTuple):
    figure: Tensor
    """(batch, cells): the logit that a cell shows an object."""
    centres: Tensor
    """(batch, cells, 2): that object's (y, x), from -1 to 1."""


class Finder(nn.Module):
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
        hidden = self.stem(views.contiguous(memory_format=torch.channels_last)) + self.position
        for layer in self.layers:
            hidden = hidden + layer(F.relu(hidden))
        figure, offsets = self.head(hidden.flatten(2).mT).split([1, 2], -1)
        return Votes(figure[..., 0], self.grid + 0.15 * self.span * offsets)

    def _distances(self, a: Tensor, b: Tensor) -> Tensor:
        """Squared, in shares of the span."""
        return torch.cdist(a, b).square() / self.span**2

    def attend(self, votes: Votes, centres: Tensor, present: Tensor) -> Tensor:
        """(batch, slots, cells): each slot's share of each cell. What is left over is the ground's."""
        logits = -self._distances(centres, votes.centres) / (2 * AGREEMENT**2) - 1e5 * ~present[..., None]
        return logits.softmax(1) * votes.figure.sigmoid()[:, None] * present[..., None]

    def seek(self, votes: Votes, count: int) -> tuple[Tensor, Tensor]:
        """Centres (batch, count, 2), and which are of objects. Slots start where the most votes agree."""
        gaps = self._distances(votes.centres, votes.centres)
        left = votes.figure.sigmoid()
        left = left * (left > 0.2)
        agreeing = torch.ones_like(gaps) if self.single else (-gaps / (2 * AGREEMENT**2)).clamp_min(-30).exp()
        each = torch.arange(len(gaps), device=gaps.device)
        starts = []
        strengths = []
        for _ in range(count):
            strength, cell = ((agreeing @ left[..., None])[..., 0] * (left > 0)).max(1)
            starts.append(votes.centres[each, cell])
            strengths.append(strength)
            left = left * (gaps[each, cell] > APART**2)
        centres = torch.stack(starts, 1)
        present = torch.stack(strengths, 1) > FEWEST_VOTES
        for _ in range(self.iterations):
            near = 1 if self.single else self._distances(centres, votes.centres) < APART**2
            centres = F.normalize(self.attend(votes, centres, present).square() * near, 1, -1) @ votes.centres
        return centres, present


class Reader(nn.Module):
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
        self.register_buffer("steps", (torch.arange(settings.sprite) + 0.5) / settings.sprite * 2 - 1, False)

    def forward(self, views: Tensor, attention: Tensor, centres: Tensor) -> tuple[Tensor, Tensor]:
        """Appearances (batch, slots, slot_width), and centres made exact."""
        (batch, slots, cells) = attention.shape
        size = views.shape[-1]
        rows, columns = sampling(centres[..., None] + self.half_span * self.steps, size).unbind(2)
        owned = enlarged(attention.view(batch, slots, 1, size // STRIDE, cells * STRIDE // size), size)
        strips = torch.unflatten(rows.flatten(1, 2)[:, None] @ views, 2, (slots, -1)).transpose(1, 2)
        glimpses = (torch.cat([strips, rows[:, :, None] @ owned], 2).flatten(2, 3) @ columns.mT).flatten(0, 1)
        glimpses = torch.unflatten(glimpses, 1, (5, -1))
        colours = (glimpses[:, :3] * glimpses[:, 4:]).sum((2, 3)) / (glimpses[:, 4:].sum((2, 3)) + 1)
        seen = self.seen(self.cnn(glimpses.contiguous(memory_format=torch.channels_last)).flatten(1))
        read = self.head(seen + self.known(torch.cat([colours, centres.flatten(0, 1)], 1))).view(batch, slots, -1)
        return F.layer_norm(read[..., 2:], read[..., 2:].shape[-1:]), centres + 0.04 * self.half_span * read[..., :2]


def sampling(positions: Tensor, side: int) -> Tensor:
    """(..., side): the weights that interpolate a row of `side` values at `positions` from -1 to 1."""
    cells = (positions[..., None] + 1) * (side / 2) - 0.5
    return F.relu(1 - (cells - torch.arange(side, device=positions.device)).abs())


def with_novelty(images: Tensor, backgrounds: Tensor) -> Tensor:
    """What the finder and the reader see: the colours, and how far each pixel is from the bare ground."""
    return torch.cat([4 * images - 2, (8 * (images - backgrounds).abs().amax(1, keepdim=True)).tanh() * 2], 1)

"""The Transformer Set Prediction Network (Kosiorek, Kim and Rezende, 2020): from a vector to a set of any size."""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from slotpaint.errors import InputError
from slotpaint.model.nn.layers import FeedForward, mlp


def first(sizes: Tensor, length: int | None = None) -> Tensor:
    """Return the `present` mask (batch, length) of sets that are padded at the end, by default to the largest size."""
    return torch.arange(int(sizes.max()) if length is None else length, device=sizes.device) < sizes[:, None]


class SizePredictor(nn.Module):
    """Classifies a set's size, from 0 to `largest`."""

    def __init__(self, condition_size: int, largest: int, hidden: int = 128) -> None:
        super().__init__()
        self.classify = mlp(condition_size, hidden, largest + 1)

    def forward(self, condition: Tensor) -> Tensor:
        """Map conditions (batch, condition size) to the sizes' logits (batch, largest + 1)."""
        logits: Tensor = self.classify(condition)
        return logits

    def loss(self, condition: Tensor, sizes: Tensor) -> Tensor:
        """Return the cross-entropy of the true `sizes` (batch,).

        It trains this MLP alone, as in the paper: a set loss is far smaller, and the encoder would ignore it.
        """
        return F.cross_entropy(self(condition.detach()), sizes)

    def likeliest(self, condition: Tensor) -> Tensor:
        return self.forward(condition).argmax(-1)


class SetBlock(nn.Module):
    """A pre-norm transformer layer with no positions."""

    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.feed = FeedForward(width, hidden)

    def forward(self, x: Tensor, visible: Tensor) -> Tensor:
        """Transform `x` (batch, length, width). `visible` (batch, length) marks the elements to attend to."""
        queries, keys, values = rearrange(self.qkv(self.norm(x)), "b n (qkv h d) -> qkv b h n d", qkv=3, h=self.heads)
        mixed = F.scaled_dot_product_attention(queries, keys, values, visible[:, None, None])
        result: Tensor = self.feed(x + self.out(rearrange(mixed, "b h n d -> b n (h d)")))
        return result


class Tspn(nn.Module):
    """Draws points from a learned Gaussian, joins each with the condition, and transforms them together.

    The defaults are the paper's for set-MNIST. A point has `point_size` numbers, by default as many as an element,
    and the feed-forward layers have `hidden` units, by default `width`. Training passes the true sizes to `forward`
    and adds `size.loss`; prediction passes `size.likeliest`, or any size at all: `largest` bounds only the classes.
    """

    def __init__(
        self,
        element_size: int,
        condition_size: int,
        largest: int,
        width: int = 256,
        depth: int = 3,
        heads: int = 4,
        shared: bool = True,
        point_size: int | None = None,
        hidden: int | None = None,
    ) -> None:
        super().__init__()
        if heads < 1 or width % heads:
            raise InputError("width", f"{width} is not a multiple of the {heads} heads")
        point_size = point_size or element_size
        self.depth = depth
        self.size = SizePredictor(condition_size, largest)
        self.mean = nn.Parameter(torch.zeros(point_size))
        self.log_spread = nn.Parameter(torch.zeros(point_size))
        # One projection of a point joined with its condition, in two halves: the condition's is done once a set.
        self.from_point = nn.Linear(point_size, width)
        self.from_condition = nn.Linear(condition_size, width, bias=False)
        self.blocks = nn.ModuleList(SetBlock(width, heads, hidden or width) for _ in range(1 if shared else depth))
        self.to_element = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, element_size))

    def forward(
        self, condition: Tensor, sizes: Tensor, generator: torch.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """Predict sets of `sizes` (batch,). Return elements (batch, length, element size) and their `present` mask."""
        present = first(sizes)
        return self.transform(self.initial_points(present, generator), condition, present), present

    def initial_points(self, present: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Draw points (batch, length, point size) from the learned Gaussian. The generator may be on any device."""
        device = self.mean.device if generator is None else generator.device
        noise = torch.randn(*present.shape, len(self.mean), generator=generator, device=device)
        return self.mean + self.log_spread.exp() * noise.to(self.mean)

    def transform(self, points: Tensor, condition: Tensor, present: Tensor) -> Tensor:
        """Map (batch, length, point size) equivariantly to (batch, length, element size), with zeros where absent."""
        absent = ~present[..., None]
        x = self.from_point(points.masked_fill(absent, 0)) + self.from_condition(condition)[:, None]
        # An empty set attends to its padding, as some kernels give NaN for a softmax over nothing.
        visible = present | ~present.any(-1, keepdim=True)
        for layer in range(self.depth):
            x = self.blocks[layer % len(self.blocks)](x, visible)
        elements: Tensor = self.to_element(x)
        return elements.masked_fill(absent, 0)

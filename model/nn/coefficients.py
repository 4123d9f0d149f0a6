"""Tokens whose digits are a patch's principal components, rounded, and the transformer that predicts such digits."""

import torch
from torch import Tensor, nn

from slotpaint.model.nn.layers import from_patches, to_patches, zeroed
from slotpaint.model.nn.transformer import Condition, Transformer
from slotpaint.model.settings import TokenSettings

# The size of one level. A patch of white or black is then just inside 511 levels.
STEP = 0.03


class Codec(nn.Module):
    """A PCA of patches. It is fitted before training, so that no time goes on learning a vocabulary."""

    basis: Tensor
    """(3 * patch², digits): the principal components."""

    def __init__(self, settings: TokenSettings) -> None:
        super().__init__()
        self.patch = settings.patch
        self.middle = settings.levels // 2
        self.register_buffer("basis", torch.eye(3 * settings.patch**2, settings.digits))

    def fit(self, images: Tensor) -> None:
        """Set the basis to the principal components of these images' patches."""
        patches = to_patches(images - 0.5, self.patch).flatten(0, 1).double()
        self.basis[:] = torch.linalg.eigh(patches.T @ patches)[1].flip(1)[:, : self.basis.shape[1]]

    def forward(self, images: Tensor) -> Tensor:
        """Map images (batch, 3, side, side) to unrounded digits (batch, tokens, digits)."""
        return to_patches(images - 0.5, self.patch) @ self.basis / STEP + self.middle

    def pictures(self, tokens: Tensor) -> Tensor:
        """Map tokens (batch, tokens, digits) back to images (batch, 3, side, side)."""
        return from_patches((tokens - self.middle) * STEP @ self.basis.T, self.patch) + 0.5


class ScalarTransformer(Transformer):
    """Models each digit as a rounded Gaussian. Its output is how far the mean is from the condition's bias."""

    spread: Tensor
    """(digits,): the Gaussians' standard deviations."""

    def _add_token_layers(self) -> None:
        width = self.settings.width
        digits = self.settings.digits
        self.lift = nn.Linear(digits, width)
        self.head = nn.Sequential(nn.LayerNorm(width), zeroed(nn.Linear(width, digits)))
        self.register_buffer("spread", torch.ones(digits))

    @property
    def output_shape(self) -> tuple[int, ...]:
        return (self.settings.digits,)

    def embed_tokens(self, tokens: Tensor) -> Tensor:
        levels = self.settings.levels
        embedded: Tensor = self.lift((tokens - levels // 2) * (tokens < levels) * STEP)
        return embedded

    def noise(self, positions: int, generator: torch.Generator) -> Tensor:
        """Draw (positions, digits) of Gaussian noise. Outputs plus this, rounded, are a sample."""
        return torch.randn(positions, self.settings.digits, generator=generator) * self.spread.cpu()

    def error(self, condition: Condition, digits: Tensor) -> tuple[Tensor, Tensor]:
        """Return the training loss against unrounded `digits`, and the likeliest tokens. It also updates `spread`."""
        assert condition.bias is not None
        # Decoding sees its own tokens, which are near the sketch's, and never the truth's.
        earlier = condition.bias.where(torch.rand_like(digits[..., :1]) < 0.9, digits)
        predicted = self(condition, self.choose(earlier))
        errors = (predicted - digits).square().mean((0, 1))
        self.spread.lerp_(errors.detach().sqrt(), 0.05)
        return errors.mean(), self.choose(predicted)

    def choose(self, outputs: Tensor) -> Tensor:
        return outputs.round().clamp(0, self.settings.levels - 1).long()

"""The paper's tokenizer: a discrete VAE with one token for each patch of 4 by 4 pixels."""

from collections import OrderedDict

from torch import Tensor, nn

WIDTH = 64


def _block(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=int(kernel == 3), bias=False)
    nn.init.kaiming_uniform_(conv.weight, nonlinearity="relu")
    return nn.Sequential(OrderedDict(conv=conv, norm=nn.GroupNorm(1, outputs), relu=nn.ReLU()))


def _last(outputs: int) -> nn.Conv2d:
    conv = nn.Conv2d(WIDTH, outputs, 1)
    nn.init.xavier_uniform_(conv.weight)
    return conv


def _doubling() -> list[nn.Module]:
    blocks = [_block(WIDTH, WIDTH, 3), _block(WIDTH, WIDTH), _block(WIDTH, WIDTH), _block(WIDTH, 4 * WIDTH)]
    return [*blocks, nn.PixelShuffle(2)]


class DiscreteVae(nn.Module):
    """A VAE whose `encoder` maps pictures to logits (batch, vocabulary, side, side).

    Its `decoder` maps weights of that shape back to pictures.
    """

    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            _block(3, WIDTH, 4, 4), *(_block(WIDTH, WIDTH) for _ in range(6)), _last(vocabulary)
        )
        self.decoder = nn.Sequential(_block(vocabulary, WIDTH), *_doubling(), *_doubling(), _last(3))

    def tokenize(self, images: Tensor) -> Tensor:
        """Return the likeliest tokens of images, (batch, tokens, 1)."""
        logits: Tensor = self.encoder(images)
        return logits.argmax(1).flatten(1)[..., None]

"""The last stage of a family that sketches a picture: a transformer corrects the sketch, and a painter enlarges it."""

import random
from abc import abstractmethod
from collections import deque
from typing import Any

import torch
from torch import Tensor

from slotpaint.model.nn.enlarger import MARGIN, padded
from slotpaint.model.nn.transformer import Condition
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.learner import Learner, SoapTrainer
from slotpaint.training.losses import pixel_loss

FRESH_PICTURES = 4
CROPS = 10
CROP = 24


class SketchTrainer(SoapTrainer):
    """Its model has a `codec`, a `summary`, a `transformer` and a `painter`."""

    def __init__(self, model: Any, data: Dataset, token_rate: float) -> None:
        self.model = model
        self.data = data
        self.tokens = Learner(token_rate, model.summary, model.transformer)
        self.painting = Learner(5e-3, model.painter)
        self._drawn: deque[tuple[int, Tensor, Tensor]] = deque(maxlen=512)

    @abstractmethod
    def sketched(self, rows: Tensor, images: Tensor) -> tuple[Condition, Tensor]:
        """Return the condition of some pictures' sketches, and the odds of each `CROP` of them (batch, tops, lefts)."""

    def _paint_loss(self) -> Tensor:
        """Return the painter's loss on crops of the transformer's recent pictures."""
        zoom = self.model.painter.zoom
        crops, truths = [], []
        for row, picture, odds in random.choices(self._drawn, k=CROPS):
            corner = torch.searchsorted(odds.flatten().cumsum(0)[:-1], random.random() * odds.sum())
            y, x = divmod(int(corner), len(odds))
            crops.append(picture[:, y : y + CROP + 2 * MARGIN, x : x + CROP + 2 * MARGIN])
            truths.append(self.data.large[row, zoom * y : zoom * (y + CROP), zoom * x : zoom * (x + CROP)])
        truth = torch.stack(truths).permute(0, 3, 1, 2).contiguous().to(self.model.device) / 255
        return pixel_loss(self.model.painter(torch.stack(crops)), truth)

    def learn_to_finish(self, share: float, painting_steps: int) -> None:
        """Take a step of the transformer and several of the painter, at a `share` of their peak rates."""
        model = self.model
        rows = self.data.draw_rows(FRESH_PICTURES)
        images = self.data.images(rows).contiguous().to(model.device)
        condition, odds = self.sketched(rows, images)
        loss, tokens = model.transformer.error(condition, model.codec(images))
        self._drawn.extend(zip(rows.tolist(), padded(model.codec.pictures(tokens)), odds.cpu(), strict=True))
        self.tokens.learn({"tokens": loss}, share)
        for _ in range(painting_steps):
            self.painting.learn({"painting": self._paint_loss()}, share)

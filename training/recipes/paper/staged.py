"""The schedule that trains the paper's architecture on one core: first the dVAE, and then the slots on its tokens."""

import math
from abc import abstractmethod
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.devices import mixed_precision
from slotpaint.model.families.paper.network import PaperSlate
from slotpaint.model.interface import DrawingModel
from slotpaint.model.kmeans import spherical_kmeans
from slotpaint.model.nn.dvae import DiscreteVae
from slotpaint.model.nn.slot_attention import TokenSlotEncoder
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.learner import Learner, SoapTrainer
from slotpaint.training.losses import Losses
from slotpaint.training.recipes.paper.schedule import Stages
from slotpaint.training.recipes.paper.tokenizer import TokenizerLearner

TOKENIZER_SHARE = 0.35
BATCH = 6
RATE = 3e-3
# The tables of tokens and positions start at unit scale, far above the other weights.
TABLE_SHARE = 10
WARM_UP_STEPS = 200
DECAY_SHARE = 0.3
WEIGHT_DECAY = 0.1
# These two make slots attend by what a token shows, more than by where it is.
ENCODER_DROPOUT = 0.2
FEWEST_READ = 0.5
# Slots that start close together need more rounds than these to part, and get them outside training.
TRAINED_ITERATIONS = 3
# The vocabulary is left unrotated by SOAP.
LONGEST_ROTATED = 400
MOST_HIDDEN = 0.95
TOKENIZED_AT_ONCE = 64
SETTLED_ON = 256
SETTLING_ROUNDS = 2
STAGED_DEPARTURES = """\
- The dVAE trains alone for the first 35% of the time, and is then frozen. The rest learns from its likeliest tokens,
  where the paper trains both at once on sampled ones.
- The dVAE's codes start as k-means centres of its untrained features, and its temperature starts at 0.5, not 1.
- The optimiser is SOAP, not Adam, with weight decay after the dVAE. Batches have 4 or 6 pictures, not 50. Learning
  rates are 0.0004 to 0.03, not 0.0001 to 0.0003, and fall to zero as the time runs out.
- In training, slot attention reads a random half or more of the tokens, under dropout of 0.2. Position embeddings
  start at 0.3 of their usual size, unless the command sets `position_scale`.
- Slot attention has the paper's 3 iterations in training, and by default 7 afterwards."""


class StagedTrainer(SoapTrainer):
    """Trains a dVAE, freezes it, and then trains the rest of a model. A subclass supplies the loss."""

    model: DrawingModel
    encoder_steps: float = math.inf
    """The steps after which the slot encoder and its tables are frozen."""
    position_scale = Stages().position_scale

    def __init__(
        self,
        model: DrawingModel,
        dvae: DiscreteVae,
        encoder: TokenSlotEncoder,
        embed: nn.Parameter,
        position: nn.Parameter,
        data: Dataset,
    ) -> None:
        self.model = model
        self.encoder = encoder
        self.data = data
        position.data *= self.position_scale
        tables = [embed, position]
        self.encoding = [*encoder.parameters(), *tables]
        self.tokenizer = TokenizerLearner(dvae, data)
        others = {*dvae.parameters(), *self.encoding}
        rest = [parameter for parameter in model.parameters() if parameter not in others]
        self.learner = Learner(
            RATE,
            nn.ParameterList(rest),
            encoder,
            nn.ParameterList(tables),
            weight_decay=WEIGHT_DECAY,
            longest_rotated=LONGEST_ROTATED,
        )
        self.learners = [self.tokenizer, self.learner]

    @abstractmethod
    def losses(self, rows: Tensor, tokens: Tensor) -> Losses:
        """Return the losses of some rows of the data set, given their tokens (batch, tokens, 1)."""

    def slots_of(self, embedded: Tensor) -> Tensor:
        """Return slots from random starts, which read a random part of the embedded tokens (batch, tokens, width)."""
        batch, count, _ = embedded.shape
        share = FEWEST_READ + (1 - FEWEST_READ) * float(torch.rand(())) ** 2
        read = torch.rand(batch, count, 1, device=embedded.device).argsort(1)[:, : math.ceil(share * count)]
        settings = self.model.settings
        start = self.encoder.start(torch.randn(batch, settings.slots, settings.slot_width, device=embedded.device))
        inputs = F.dropout(embedded.take_along_dim(read, 1), ENCODER_DROPOUT)
        slots: Tensor = self.encoder(inputs, start, min(self.encoder.iterations, TRAINED_ITERATIONS))[0]
        return slots

    @cached_property
    def _tokens(self) -> Tensor:
        batches = torch.split(torch.arange(self.data.trained_on), TOKENIZED_AT_ONCE)
        with torch.no_grad():
            return torch.cat([self.tokenizer.dvae.tokenize(self.data.images(b).to(self.model.device)) for b in batches])

    def step(self, progress: float, until: float) -> None:
        # A run that is given more minutes goes back in its progress, but its tokens must keep their meaning.
        if progress < TOKENIZER_SHARE and not self.learner.steps:
            self.tokenizer.step(progress / TOKENIZER_SHARE)
            return
        rows = self.data.draw_rows(BATCH)
        tokens = self._tokens[rows]
        left = 1 - self.learner.steps / self.encoder_steps
        for parameter in self.encoding:
            parameter.requires_grad_(left > 0)
        with mixed_precision(self.model.device):
            losses = self.losses(rows, tokens)
        share = min(1, (self.learner.steps + 1) / WARM_UP_STEPS, (1 - progress) / DECAY_SHARE)
        encoder_share = min(share, left / DECAY_SHARE)
        self.learner.learn(losses, [share, encoder_share, TABLE_SHARE * encoder_share])

    def work_done(self) -> str:
        return f"{self.tokenizer.steps:,} steps of the dVAE, and then {self.learner.steps:,} of the slots and decoder"


@torch.no_grad()
def settle_start(model: PaperSlate, tokens: Tensor) -> None:
    """Start the slots from the k-means centres of those that some pictures' `tokens` give.

    From a random start, two slots sometimes share one part of a picture, and leave two parts to the third.
    """
    for _ in range(SETTLING_ROUNDS):
        slots = torch.cat([model.attend(batch)[0] for batch in torch.split(tokens, model.settings.chunk)]).flatten(0, 1)
        directions = F.normalize(slots - slots.mean(0), dim=1)
        members = F.one_hot((directions @ spherical_kmeans(directions, len(model.noise)).T).argmax(1), len(model.noise))
        model.start_from(F.normalize(members.T + 1e-6, 1) @ slots)


class StagedSlateTrainer(StagedTrainer):
    model: PaperSlate

    def __init__(self, model: PaperSlate, data: Dataset, stages: Stages) -> None:
        self.encoder_steps, self.position_scale = stages.encoder_steps, stages.position_scale
        self.settles = stages.settled_start
        super().__init__(model, model.dvae, model.encoder, model.transformer.embed, model.transformer.position, data)

    def losses(self, rows: Tensor, tokens: Tensor) -> Losses:
        """Return the paper's cross-entropy. Some of the decoder's inputs are hidden, so that it must read the slots."""
        model = self.model
        slots = self.slots_of(model.embed(tokens))
        rates = MOST_HIDDEN * (1.3 * torch.rand(len(rows), 1, 1, device=model.device)).clamp_max(1)
        inputs = tokens.masked_fill(torch.rand(tokens.shape, device=model.device) < rates, model.settings.levels)
        logits = model.transformer(model.condition(slots, slots.new_ones(slots.shape[:2], dtype=torch.bool)), inputs)
        return {"tokens": F.cross_entropy(logits.flatten(0, 2), tokens.flatten(), reduction="sum") / len(rows)}

    def finish(self) -> None:
        if self.settles:
            settle_start(self.model, self._tokens[:SETTLED_ON])

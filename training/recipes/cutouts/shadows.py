"""Train the shadow network."""

import torch.nn.functional as F

from slotpaint.model.devices import mixed_precision
from slotpaint.model.families.cutouts.shadow_network import ShadowNetwork
from slotpaint.training.learner import Learner, SoapTrainer
from slotpaint.training.recipes.cutouts.pasting import PastedScenes

PEAK_RATE = 3e-3
BATCH = 12


class ShadowTrainer(SoapTrainer):
    model: ShadowNetwork

    def __init__(self, network: ShadowNetwork, scenes: PastedScenes) -> None:
        self.model = network
        self.learners = [Learner(PEAK_RATE, network)]
        self._scenes = scenes

    def step(self, progress: float, until: float) -> None:
        device = self.model.head.weight.device
        inputs, blocked, outside = (maps.to(device) for maps in self._scenes.batch(BATCH))
        with mixed_precision(device):
            logits = self.model(inputs)
        # The absolute error keeps the output at 0 where a shadow is unlikely, so that other pixels stay as they are.
        errors = F.binary_cross_entropy_with_logits(logits, blocked, reduction="none")
        errors = errors + (logits.sigmoid() - blocked).abs()
        self.learners[0].learn({"shadow": 10 * (errors * outside).mean()}, min(1.6 * (1 - progress), 1))

"""The object model: backgrounds and sprites sketch a picture, and a transformer and an enlarger finish it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.model.families.objects import sprites
from slotpaint.model.families.objects.attention import Finder, GlimpseEncoder, with_novelty
from slotpaint.model.families.objects.backgrounds import Backgrounds
from slotpaint.model.families.objects.settings import ObjectSettings
from slotpaint.model.families.objects.sprites import Sketch, Sprites
from slotpaint.model.interface import Canvas, Completable, Decomposition, Movable, Slate
from slotpaint.model.nn.coefficients import STEP, Codec, ScalarTransformer
from slotpaint.model.nn.enlarger import Enlarger, padded, resized_box
from slotpaint.model.nn.layers import mlp, to_patches
from slotpaint.model.nn.resizing import enlarged
from slotpaint.model.nn.transformer import Condition, Layout

KIND = -3
"""Where a slot's vector has its kind: -1 for empty, 0 for an object, and n for the nth background."""
CENTRE = slice(-2, None)
"""Where it has its centre, as (y, x) in [-1, 1]."""


class ObjectSlate(Slate, Movable, Completable):
    """SLATE for scenes of objects. It has no `first_guess`: decoding starts from the sketch, which guesses better."""

    settings: ObjectSettings
    transformer: ScalarTransformer
    expected_reach = 24.0
    least_change = 0.0001
    conditioned_at_once = 1
    reach: Tensor
    """(2, 2): the least and the greatest (y, x) that objects were trained at."""

    def __init__(self, settings: ObjectSettings) -> None:
        super().__init__(settings)
        self.codec = Codec(settings)
        self.painter = Enlarger(settings, settings.painter_width)
        # Stored weights have this name.
        self.grounds = Backgrounds(settings)
        self.finder = Finder(settings)
        self.reader = GlimpseEncoder(settings)
        self.smallest_crop = 0.7 * settings.span / settings.image_size
        self.sprites = Sprites(settings)
        self.summary = mlp(settings.digits + settings.patch**2 // 2, 2 * settings.width, settings.width)
        self.transformer = ScalarTransformer(settings, sprites.WIDTH, Layout(mlp_ratio=2))
        self.register_buffer("reach", torch.tensor([[-1.0, -1.0], [1.0, 1.0]]))

    @property
    def backgrounds(self) -> Backgrounds:
        return self.grounds

    def tokenize(self, images: Tensor) -> Tensor:
        return self.transformer.choose(self.codec(images))

    def enlarge(self, images: Tensor) -> Tensor:
        """Enlarge images (batch, 3, side, side) from `image_size` to `output_size`."""
        painted: Tensor = self.painter(padded(images))
        return painted.clamp(0, 1)

    def render(self, tokens: Tensor) -> list[Canvas]:
        return [partial(resized_box, painting) for painting in self.enlarge(self.codec.pictures(tokens))]

    def find_slots(self, images: Tensor) -> Tensor:
        """Return slots (batch, slots, vector_size): backgrounds, then objects from left to right, then empty ones."""
        backgrounds = self.backgrounds.read(images)
        count = len(self.settings.background_names)
        views = with_novelty(images, self.backgrounds(backgrounds))
        votes = self.finder(views)
        centres, present = self.finder.seek(votes, self.settings.slots - count)
        order = (centres[..., 1] + 10 * ~present).argsort(dim=1, stable=True)
        centres = centres.take_along_dim(order[..., None], 1)
        present = present.gather(1, order)
        appearances, centres = self.reader(views, self.finder.attend(votes, centres, present), centres)
        kinds = torch.arange(1.0, count + 1, device=images.device).expand(len(images), -1)[..., None]
        behind = F.pad(torch.cat([backgrounds, kinds], -1), (0, 2))
        objects = torch.cat([appearances, present[..., None].float() - 1, centres], -1)
        return torch.cat([behind, objects], 1)

    def _kinds(self, slots: Tensor, present: Tensor) -> Tensor:
        """Return the slots' kinds, one-hot (batch, slots, 1 + backgrounds). An absent slot has only zeros."""
        count = len(self.settings.background_names)
        kinds = F.one_hot(slots[..., KIND].round().clamp(-1, count).long() + 1, count + 2)[..., 1:]
        return kinds * present[..., None].float()

    def sketch(self, slots: Tensor, present: Tensor) -> Sketch:
        """Draw prompts roughly. Several slots of one background are averaged, and with none it is the training mean."""
        kinds = self._kinds(slots, present)
        appearances = slots[..., :KIND]
        background = self.backgrounds(F.normalize(kinds[..., 1:], 1, 1).mT @ appearances)
        drawn: Sketch = self.sprites(appearances, slots[..., CENTRE].clamp(-2, 2), kinds[..., 0] > 0, background)
        return drawn

    def _masks(self, slots: Tensor, present: Tensor, shares: Tensor) -> Tensor:
        """Return masks (batch, slots, side, side). A background that a prompt lacks is shared among all its slots."""
        zones = (F.normalize(self._kinds(slots, present)[..., 1:], 1, 1) @ self.backgrounds.zones).view_as(shares)
        masks = shares + zones * (1 - shares.sum(1, keepdim=True)).clamp_min(0)
        equal_shares = F.normalize(present.float(), 1, 1)[..., None, None]
        return masks + equal_shares * (1 - masks.sum(1, keepdim=True)).clamp_min(0)

    def encode(self, images: Tensor) -> Decomposition:
        slots = self.find_slots(images)
        present = slots[..., KIND] >= 0
        used = int(present.sum(1).max())
        drawn = self.sketch(slots[:, :used], present[:, :used])
        masks = self._masks(slots, present, F.pad(drawn.shares, (0, 0, 0, 0, 0, slots.shape[1] - used)))
        return Decomposition(slots, masks, (drawn.image - images).square().mean((1, 2, 3)))

    def masks(self, slots: Tensor, images: Tensor) -> Tensor:
        present = torch.ones_like(slots[..., 0], dtype=torch.bool)
        return self._masks(slots, present, self.sketch(slots, present).shares)

    def reflections(self, slots: Tensor) -> Tensor | None:
        if not self.settings.mirror:
            return None
        return self.sketch(slots, torch.ones_like(slots[..., 0], dtype=torch.bool)).reflections

    def mirrored(self, place: tuple[float, float]) -> tuple[float, float]:
        centre = 2 * torch.tensor(place[::-1]).float() - 1
        y, x = ((sprites.mirror_terms(centre) @ self.sprites.mirror.cpu() + 1) / 2).tolist()
        return x, y

    def condition_on(self, drawn: Sketch, present: Tensor) -> Condition:
        """Return the condition under which the transformer corrects the sketch's own tokens."""
        digits = self.codec(drawn.image)
        patch = self.settings.patch
        layers = F.avg_pool2d(torch.cat([drawn.shadow, drawn.shares.sum(1, keepdim=True)], 1), 2)
        patches = torch.cat([(digits - self.codec.middle) * STEP, to_patches(layers, patch // 2)], -1)
        return replace(self.transformer.condition(drawn.code, present, self.summary(patches)), bias=digits)

    def condition(self, slots: Tensor, present: Tensor) -> Condition:
        present = present & (slots[..., KIND] > -0.5)
        # Attention needs something to attend to.
        present[:, 0] |= ~present.any(1)
        return self.condition_on(self.sketch(slots, present), present)

    def backgrounds_of(self, vectors: Tensor) -> list[str | None]:
        names = [None, *self.settings.background_names]
        return [names[kind] for kind in vectors[:, KIND].round().clamp(0, len(names) - 1).long().tolist()]

    def groups_of(self, vectors: Tensor, concepts: Sequence[str]) -> list[str]:
        """Return each background's name, and one name for all objects, wherever they stand."""
        return [background or self.settings.thing for background in self.backgrounds_of(vectors)]

    def centres(self, vectors: Tensor) -> Tensor:
        return ((vectors[:, CENTRE].flip(1) + 1) / 2).clamp(0, 1).masked_fill(vectors[:, KIND, None] > 0.5, torch.nan)

    def draw_alone(self, vector: Tensor) -> tuple[Tensor, Tensor]:
        slots = vector[None, None].to(self.device)
        drawn = self.sketch(slots, torch.ones_like(slots[..., 0], dtype=torch.bool))
        [background] = self.backgrounds_of(vector[None])
        zones = self.backgrounds.zones.view(-1, *drawn.image.shape[2:])
        share = drawn.shares[0, 0] if background is None else zones[self.settings.background_names.index(background)]
        return self.enlarge(drawn.image)[0].cpu(), enlarged(share.cpu(), self.settings.output_size) > 0.6

    def moved(self, vector: Tensor, place: tuple[float, float]) -> Tensor:
        """Move an object to `place`, or as near to it as objects stood in training."""
        centre = torch.tensor([2 * place[1] - 1, 2 * place[0] - 1]).clamp(*self.reach.cpu())
        return torch.cat([vector[: CENTRE.start], centre])

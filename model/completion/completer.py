"""A prior over sets of slots: TSPN, conditioned on the slots that a prompt already has.

One pass under a set loss would give every prompt its mean completion. So the transformer is applied in several small
steps that move the drawn points to a set, and is trained by flow matching (Lipman et al., 2023).
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import safetensors.torch
import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor, nn

from slotpaint.errors import InputError
from slotpaint.model.completion.set_encoder import SetEncoder
from slotpaint.model.completion.tspn import Tspn
from slotpaint.saving import whole_file
from slotpaint.stored import reporting_damage, versioned

VERSION = 1
FILE = "completer.safetensors"
LOOK = 8
"""A slot's look is this many principal components of its appearance."""
WIDTH = 64
ENCODED = 32
"""The length of a set's encoding."""
STEPS = 16
"""Sampling integrates the flow in this many Euler steps."""
# A size that is less likely than this share of the likeliest is never drawn, such as an avatar's with no clothes.
RARE_SIZE = 0.15


@dataclass(frozen=True)
class CompleterSettings:
    fingerprint: str
    """The fingerprint of the model whose slots it was fitted to."""
    groups: list[str]
    """The kinds of slot."""
    most: list[int]
    """How many of each kind a picture has at most."""
    largest: int
    """The size of the largest set."""
    slot_width: int


class Completer(nn.Module):
    """Samples the slots that a partial prompt lacks.

    It works on elements, which are slots in brief: a one-hot group, then a look, then a centre if the slot has one.
    """

    means: Tensor
    """(groups, slot_width): each group's mean appearance."""
    axes: Tensor
    """(groups, slot_width, LOOK): each group's principal axes, scaled so that looks are standardised."""
    centre: Tensor
    """(2, 2): the centres' mean and scale."""

    def __init__(self, settings: CompleterSettings) -> None:
        super().__init__()
        self.settings = settings
        groups = len(settings.groups)
        size = groups + LOOK + 2
        self.element_size = size
        self.encoder = SetEncoder(size, settings.largest, WIDTH, ENCODED)
        self.tspn = Tspn(size, ENCODED + 1, settings.largest, WIDTH, 3, 4, False, size + 1, 2 * WIDTH)
        self.register_buffer("means", torch.zeros(groups, settings.slot_width))
        self.register_buffer("axes", torch.zeros(groups, settings.slot_width, LOOK))
        self.register_buffer("centre", torch.tensor([[0.0, 0.0], [1.0, 1.0]]))

    def elements(self, groups: Tensor, vectors: Tensor, centres: Tensor) -> Tensor:
        """Return the slots' elements (slots, element_size). `centres` (slots, 2) are NaN for slots that have none."""
        looks = (vectors[:, None, : self.settings.slot_width] - self.means[groups, None]) @ self.axes[groups]
        places = ((centres - self.centre[0]) / self.centre[1]).nan_to_num()
        return torch.cat([2 * F.one_hot(groups, len(self.means)), looks[:, 0].clamp(-4, 4), places], 1)

    def parts(self, elements: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Split elements (..., element_size) into their groups' scores, their looks and their centres."""
        scores, looks, places = torch.split(elements, [len(self.means), LOOK, 2], -1)
        return scores, looks, places * self.centre[1] + self.centre[0]

    def condition(self, elements: Tensor, given: Tensor) -> Tensor:
        """Return the encoding of the `given` elements with their number appended, (batch, ENCODED + 1)."""
        return torch.cat([self.encoder(elements, given), given.sum(1, keepdim=True)], 1)

    def velocity(self, points: Tensor, given: Tensor, present: Tensor, condition: Tensor, time: Tensor) -> Tensor:
        """Return the flow's velocity at `points` (batch, length, element_size) and `time` (batch,).

        The given elements are among the points, marked, so that new ones can keep clear of them.
        """
        marked = torch.cat([points, 2.0 * given[..., None]], -1)
        return self.tspn.transform(marked, torch.cat([condition[:, :-1], 4 * time[:, None] - 2], 1), present)

    def initial_points(self, present: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Draw the points (batch, length, element_size) from which the flow starts."""
        return self.tspn.initial_points(present, generator)[..., :-1].detach()

    def sample(self, given: Tensor, room: int, generator: torch.Generator) -> Tensor:
        """Draw up to `room` elements to add to `given` (elements, element_size), and at least one if it is empty."""
        count = len(given)
        padded = F.pad(given, (0, 0, 0, 1))[None]
        condition = self.condition(padded, torch.arange(count + 1)[None] < count)
        odds = self.tspn.size(condition)[0].softmax(0) + 1e-9
        sizes = torch.arange(len(odds))
        odds *= (sizes <= max(min(room, self.settings.largest - count), 0)) & (sizes + count > 0)
        size = int((odds * (odds > RARE_SIZE * odds.max())).multinomial(1, generator=generator))
        new = self.initial_points(torch.ones(1, size), generator)[0]
        is_given = torch.arange(count + size)[None] < count
        for time in torch.arange(STEPS)[:, None] / STEPS:
            moves = self.velocity(torch.cat([given, new])[None], is_given, torch.ones_like(is_given), condition, time)
            new = new + moves[0, count:] / STEPS
        return new

    def save(self, folder: Path) -> None:
        about = {"settings": json.dumps({"version": VERSION} | asdict(self.settings))}
        with whole_file(folder / FILE) as file:
            file.write(safetensors.torch.save({k: v.half().contiguous() for k, v in self.state_dict().items()}, about))


def load_completer(folder: Path, fingerprint: str) -> Completer:
    """Load a model's completer, which must have been fitted to the weights with this fingerprint."""
    path = folder / FILE
    remedy = f"`slotpaint completer {folder.name}` fits one"
    if not path.exists():
        raise InputError("model", f"{folder.name!r} has no completer; {remedy}")
    with reporting_damage("model", path, f"; {remedy}"), safe_open(path, "pt") as stored:
        completer = Completer(CompleterSettings(**versioned("model", path, stored.metadata()["settings"], VERSION)))
        completer.load_state_dict(safetensors.torch.load(path.read_bytes()))
        # The format has no checksum, and a copy that was cut short may end in zeros.
        for name, tensor in completer.state_dict().items():
            if not tensor.isfinite().all() or (tensor.ndim > 1 and not tensor.any()):
                raise ValueError(f"{name} is all zeros, or is not finite")
    if completer.settings.fingerprint != fingerprint:
        raise InputError("model", f"{path} was fitted to other weights; {remedy}")
    return completer.eval().requires_grad_(False)

"""The model card."""

from dataclasses import dataclass

from slotpaint.model.settings import Settings
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.data.sources import Source
from slotpaint.training.report import Scores

NO_MASKS = "**No masks guided this model.**"
UNGUIDED = f"{NO_MASKS} It was given only the pictures: no stand-ins for masks, and no facts about them."


@dataclass(frozen=True)
class Design:
    """What a family's recipe says about a model that it has trained."""

    kind: str
    """A sentence that opens the card."""
    guidance: str
    """Everything but the pictures that guided the model."""
    departures: str
    """How it differs from the paper, as a Markdown list."""
    concepts_by_place: bool = False
    """Whether the library's concepts are the cells of a grid."""
    needs_flat_colours: bool = False
    """Whether it cannot paint shading or texture."""


@dataclass(frozen=True)
class Training:
    """The origin of a model that was trained here: its command, its hardware and the steps that it took."""

    command: str
    hardware: str
    work: str


@dataclass(frozen=True)
class Imported:
    """The origin of a model that was converted from an official checkpoint."""

    file_name: str


CARD = """\
# Model card

{design.kind} {source.description}

## Training

{origin}

{source.credit}

{design.guidance}

## Reconstruction

Mean PSNR on {scores.pictures} {scored}.

| Drawn from | At the {settings.image_size} px that it reads | At the {settings.output_size} px that it paints |
|---|---|---|
| The picture's own tokens | {scores.from_tokens[0]:.1f} dB | {scores.from_tokens[1]:.1f} dB |
| Its slots alone | {scores.from_slots[0]:.1f} dB | {scores.from_slots[1]:.1f} dB |

{library}

## Departures from the paper

{design.departures}
"""
TRAINING = """\
```
{origin.command}
```

That ran on {origin.hardware}, with {pictures:,} pictures:
{origin.work}.
Training runs against the clock, so a rerun gives other weights."""
IMPORTED = """\
Converted from `{origin.file_name}`, a checkpoint of the paper's official code. Whoever imported it stated that it has
{settings.slots} slots, {settings.iterations} iterations, {settings.heads} decoder heads and \
{settings.slot_heads} slot heads, which the file does not record."""


def model_card(
    settings: Settings,
    source: Source,
    data: Dataset,
    design: Design,
    origin: Training | Imported,
    scores: Scores,
    library: str,
) -> str:
    """Return the card's Markdown. `library` is a summary of how the library was built."""
    if isinstance(origin, Training):
        story = TRAINING.format(origin=origin, pictures=data.trained_on)
        scored = "pictures of `held_out.json`, which neither training nor the library saw"
    else:
        story = IMPORTED.format(origin=origin, settings=settings)
        scored = "pictures that the library did not see. The weights may have been trained on them"
    return CARD.format(
        design=design, origin=story, settings=settings, source=source, scores=scores, library=library, scored=scored
    )

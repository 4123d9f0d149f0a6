"""The model card."""

from dataclasses import dataclass, fields

from slotpaint.model.settings import MixtureSettings, ObjectSettings, PaperSettings, Settings
from slotpaint.training.datasets.sources import Source
from slotpaint.training.datasets.store import Dataset
from slotpaint.training.report import Scores


@dataclass(frozen=True)
class Training:
    command: str
    hardware: str
    work: str


@dataclass(frozen=True)
class Imported:
    file_name: str


CARD = """\
# Model card

{kind} {source.description}

## Training

{origin}

{source.credit}

{guidance}

## Reconstruction

Mean PSNR on {scores.pictures} {scored}.

| Drawn from | At the {settings.image_size} px that it reads | At the {settings.output_size} px that it paints |
|---|---|---|
| The picture's own tokens | {scores.from_tokens[0]:.1f} dB | {scores.from_tokens[1]:.1f} dB |
| Its slots alone | {scores.from_slots[0]:.1f} dB | {scores.from_slots[1]:.1f} dB |

{library}

## Departures from the paper

{departures}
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
GUIDED = """\
**Masks guided this model.** Masks of its parts ({parts}) set which slot attends to and
owns each pixel, and which of the painter's colours belong to each part. They also name the library's clusters.
It was trained on swaps too: {swaps}.
The paper uses no labels of any kind. Editing needs none."""
AMONG_KIN = """\
a prompt borrows slots from other pictures that have the very same part. Where a
prompt lacks a part, the slot of a picture without that part stands in, such as a bald head or a blank face"""
COLLAGES = """\
a prompt takes one slot from another picture, and should draw a collage of the two. Where a
prompt lacks a part that nearly all pictures have, the most ordinary one stands in"""
UNGUIDED = f"""\
**No masks guided this model.** Before training, regions of one colour were clustered by their place and colour into
the parts that the pictures have in common. Those model-labelled parts stand in for masks, and set which slot owns
each pixel. In the paper, slots divide a picture with no such step. It was trained on swaps too:
{COLLAGES}."""
COMPACT_DEPARTURES = """\
- Tokens come from finite scalar quantisation, not from a Gumbel-softmax dVAE. A token is several digits, which
  the transformer predicts together.
- The painter mixes a palette by smooth weight maps, and also trains on the transformer's own tokens.
- Slots read a CNN on pixels, not tokens. They start from learned queries, carry their centre and spread, and
  only their last iteration is differentiated.
- A per-slot field with a pixel loss adds a sketch to the transformer's input. Masks are that field's, not
  attention maps.
- Most input tokens are hidden in training, and pictures that are drawn badly come up more often.
- The optimiser is SOAP, with bfloat16 where the hardware has it."""
OBJECTS_GUIDED = """\
**Masks guided this model.** Objects' masks taught the finder, and the outlines that slots draw. Shadows and
reflections have no masks. Pictures come in pairs that show the same objects in other places, and each object is often
drawn from the slot of its twin. The paper uses no labels of any kind. Editing needs none."""
OBJECTS_UNGUIDED = """\
**No masks guided this model.** Before training, the ground was fitted to the pictures, and what it does not explain
was split into objects by hue. Those model-labelled objects stand in for masks. In the paper, slots divide a picture
with no such step."""
OBJECT_DEPARTURES = """\
- A token is its patch's principal components, rounded, not a code of a Gumbel-softmax dVAE. The transformer
  predicts them together, each as a rounded Gaussian.
- Most of the drawing is done before the transformer. Each slot draws its object, shadow and reflection around its
  centre; the transformer reads that sketch, and changes it little.
- Slots start where a CNN's cells vote for an object's centre, and compete for cells by those votes. A slot's value is
  read from a glimpse around its centre. Masks are the sketch's, not attention maps.
- A ground's slot is a least-squares fit of a few fixed maps, so the camera and the ground's patterns must not move.
- A small CNN enlarges the picture that the tokens hold. The optimiser is SOAP."""
MIXTURE_GUIDED = """\
**Masks guided this model.** They set which slot attends to and owns each pixel. Where pictures share a part, a prompt
borrows its slot from another of them. The papers use no labels of any kind. Editing needs none."""
MIXTURE_DEPARTURES = """\
This is the paper's baseline, so these are departures from Slot Attention (Locatello et al., 2020). It has no tokens:
both rows above are the mixture's drawing, which is enlarged bicubically.

- It has the compact family's slot encoder: learned queries, and a gradient through the last iteration only.
- A slot carries its centre and spread, and the decoder is told each cell's place relative to that centre.
- The decoder is an MLP on a coarse grid and a small CNN. A root term joins the squared error. The optimiser is SOAP."""
PAPER_DEPARTURES = "- Outside training, every picture's slots start from one fixed draw, so that they are repeatable."
AS_OFFICIAL = {
    "slot_output": "No matrix mixes the slot heads' updates",
    "normalised_residual": "The first block's residual is its normalised input",
    "residual_dropout": "Dropout also falls on what each layer adds",
}


def _paper_departures(settings: PaperSettings) -> str:
    changed = [f.name for f in fields(settings) if f.name in AS_OFFICIAL and getattr(settings, f.name) != f.default]
    return "\n".join([PAPER_DEPARTURES, *(f"- {AS_OFFICIAL[name]}, as in the official code." for name in changed)])


def model_card(
    settings: Settings, source: Source, data: Dataset, origin: Training | Imported, scores: Scores, library: str
) -> str:
    if isinstance(settings, PaperSettings):
        kind, departures = "A SLATE model of the paper's design.", _paper_departures(settings)
        guidance = "**No masks guided this model.**"
    elif isinstance(settings, MixtureSettings):
        kind, departures = "Slot Attention with a mixture decoder.", MIXTURE_DEPARTURES
        guidance = MIXTURE_GUIDED if data.parts else "**No masks guided this model.**"
    elif isinstance(settings, ObjectSettings):
        kind, departures = "A compact SLATE model of objects.", OBJECT_DEPARTURES
        guidance = OBJECTS_GUIDED if data.parts else OBJECTS_UNGUIDED
    else:
        kind, departures = "A compact SLATE model.", COMPACT_DEPARTURES
        swaps = AMONG_KIN if data.has_kin else COLLAGES
        guidance = GUIDED.format(parts=", ".join(data.parts), swaps=swaps) if data.parts else UNGUIDED
    if isinstance(origin, Training):
        story = TRAINING.format(origin=origin, pictures=data.trained_on)
        scored = "pictures of `held_out.json`, which neither training nor the library saw"
    else:
        story, guidance = IMPORTED.format(origin=origin, settings=settings), "The official code takes no masks."
        scored = "pictures that the library did not see. The weights may have been trained on them"
    facts = {"settings": settings, "source": source, "scores": scores, "library": library, "scored": scored}
    return CARD.format(kind=kind, origin=story, guidance=guidance, departures=departures, **facts)

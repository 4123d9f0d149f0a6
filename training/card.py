"""The model card."""

from slotpaint.training.datasets.sources import Source
from slotpaint.training.report import Scores

GUIDED = """\
**Masks guided this model.** The renderer's masks of the {parts} set which slot attends to and
owns each pixel, and which of the painter's colours belong to each part. They also name the library's clusters.
It was trained on swaps too: a prompt borrows slots from another picture that has the same part. The paper uses
no labels of any kind. Editing needs none."""
UNGUIDED = """\
**No masks guided this model.** A loss that paints each slot in one flat colour makes the slots divide a picture,
so they tend to follow colour. The library's concepts are clusters, numbered by the area that they cover."""
CARD = """\
# Model card

A compact SLATE model. {source.description}

## Training

```
{command}
```

That ran on {hardware}: {steps[0]:,} steps of the tokenizer and painter beside {steps[1]:,} of the slots and
transformer, on {trained_on:,} pictures. Training runs against the clock, so a rerun gives other weights.
{source.credit}

{guidance}

## Reconstruction

Mean PSNR on the {scores.pictures} pictures in `held_out.json`, which neither training nor the library saw.

| Drawn from | At {image_size} px | At {output_size} px |
|---|---|---|
| The picture's own tokens | {scores.from_tokens[0]:.1f} dB | {scores.from_tokens[1]:.1f} dB |
| Its slots alone | {scores.from_slots[0]:.1f} dB | {scores.from_slots[1]:.1f} dB |

{library}

## Departures from the paper

- Tokens come from finite scalar quantisation, not from a Gumbel-softmax dVAE. A token is several digits, which
  the transformer predicts together.
- The painter mixes a palette by smooth weight maps, and also trains on the transformer's own tokens.
- Slots read a CNN on pixels, not tokens. They start from learned queries, carry their centre and spread, and
  only their last iteration is differentiated.
- A per-slot field with a pixel loss adds a sketch to the transformer's input. Masks are that field's, not
  attention maps.
- Most input tokens are hidden in training, and the optimiser is SOAP.
"""


def model_card(source: Source, scores: Scores, **facts: object) -> str:
    parts = ", ".join(source.parts[:-1]) + " and " + "".join(source.parts[-1:])
    guidance = GUIDED.format(parts=parts) if source.parts else UNGUIDED
    return CARD.format(source=source, scores=scores, guidance=guidance, **facts)

"""The card of a photo model."""

from collections.abc import Sequence

from slotpaint.model.families.portraits.settings import PortraitSettings

DISCOVERED = """**No labels guided this model.** The features that are steadiest across the pictures aligned them, and a
fixed pattern of landmarks was laid over what usually has the colour of skin. Its parts are slot attention's groups,
sharpened by a CRF. The groups are merged and named by colour and place around the landmarks, on the assumption that the
subject is a head."""
TAUGHT = "**Labels guided this model.** The masks and landmarks of `--masks` taught its reader."
DEPARTURES = """## Departures from the paper

- Frozen DINOv2 features stand in for the dVAE's tokens, and the model reconstructs no picture in training.
- Slot attention has no learned weights: its queries are K-means centres of the collection's features, and each
  picture moves them for two iterations. A small network turns its attention, the features and the pixels into masks.
- A slot keeps its pixels. Its vector is only for searching.
- The transformer draws a layout, which is the part that owns each cell, and not the picture. It starts from a U-Net's
  sketch, and a token is 64 cells that are predicted together. It runs when the hair changes; any other part keeps
  the outline of the one that it replaces.
- The painter corrects a draft made from each part's own colours. The shading of hidden ears and foreheads is borrowed
  from the donor by rule, and fine texture is copied from elsewhere in the picture.
- The optimiser is SOAP, with bfloat16 where the hardware has it.
"""


def photo_card(
    settings: PortraitSettings,
    description: str,
    command: str,
    hardware: str,
    pictures: int,
    taught: bool,
    work: Sequence[str],
    library: str,
) -> str:
    """Return the card's Markdown. `work` describes each network's training, and `library` the library."""
    return f"""# Model card

A photo model, whose slots keep their pixels. {description}
It reads with the frozen `{settings.backbone}` at revision `{settings.backbone_revision}`, which it does not hold.

## Training

```
{command}
```

That ran on {hardware}, with {pictures:,} pictures: {"; ".join(work)}.
Training runs against the clock, so a rerun gives other weights. The pictures belong to whoever supplied them.

{TAUGHT if taught else DISCOVERED}

{library} It holds reduced copies of them. The model has not been scored.

{DEPARTURES}"""

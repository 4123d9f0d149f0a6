"""Edit heads with the shipped portrait model, which has learned how hair meets a face and what lies beneath it."""

from dataclasses import replace
from functools import cache
from typing import cast

import cv2
import numpy as np
import torch

from slotpaint.folders import PORTRAITS, SHIPPED
from slotpaint.model.checkpoint import load_parts_model, read_checkpoint
from slotpaint.model.families.parts.subjects import AnchoredSubject
from slotpaint.model.filters import resize
from slotpaint.model.portraits import CLOTHES, Composite, KeepsPixels, PartsPrompt, Pixels, Subject
from slotpaint.model.transforms import apply, resizing


@cache
def portrait_model(device: torch.device) -> KeepsPixels:
    return load_parts_model(SHIPPED / PORTRAITS, read_checkpoint(SHIPPED / PORTRAITS), device)


def _nearest(masks: Pixels, shape: tuple[int, ...]) -> Pixels:
    """Resize masks so that they still sum to 255."""
    return np.asarray(cv2.resize(masks, (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST), np.uint8)


def with_every_part(masks: Pixels) -> Pixels:
    """Return the masks of a head with an empty one for each of the portrait model's parts that they lack."""
    return np.pad(masks, ((0, 0), (0, 0), (0, CLOTHES + 1 - masks.shape[2])))


def _as_head(subject: AnchoredSubject, head: Subject) -> Subject:
    """Return the portrait model's landmarks with the subject's own masks, so that the slots are what is swapped."""
    masks = with_every_part(_nearest(subject.masks, head.pixels.shape))
    return replace(head, masks=masks, strands=resize(subject.strands, head.pixels.shape))


def at_own_size(subject: AnchoredSubject) -> Subject | None:
    """Return a subject's head, if it has one, at the size of the subject's pixels."""
    if (head := subject.head) is None:
        return None
    landmarks = apply(resizing(head.pixels.shape, subject.pixels.shape), head.landmarks)
    return _as_head(subject, replace(head, pixels=subject.pixels, landmarks=landmarks, others=None))


def head_prompt(prompt: PartsPrompt) -> PartsPrompt | None:
    """Return the prompt for the portrait model, or None if one of its subjects is no head."""
    subjects = {cast(AnchoredSubject, portrait) for portrait in (prompt.base, *prompt.donors) if portrait}
    heads: dict[Subject, Subject] = {each: _as_head(each, each.head) for each in subjects if each.head}
    if len(heads) < len(subjects):
        return None
    base = heads[prompt.base]
    donors = [donor and heads[donor] for donor in prompt.donors]
    return replace(prompt, base=base, donors=donors + [base] * (base.masks.shape[2] - len(donors)))


def as_subject(composite: Composite, base: Subject) -> Composite:
    """Return the portrait model's composite with the parts and the size of the subject's masks."""
    parts = base.masks.shape[2]
    masks = _nearest(composite.masks, base.masks.shape)
    masks[..., 0] += masks[..., parts:].sum(-1, dtype=np.uint8)
    return Composite(composite.pixels, masks[..., :parts])

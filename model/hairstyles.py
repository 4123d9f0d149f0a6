"""The protocol of a model that can name hairstyles, and tell which of them will suit a head."""

from abc import abstractmethod
from typing import NamedTuple

from slotpaint.model.portraits import Floats, KeepsPixels, Pixels, Subject, SubjectCrop

LENGTHS = ("short", "medium", "long")
HEADWEAR = "headwear"
BALD = "bald"
FEATURES = ("curly", "fringe", "tied", BALD, HEADWEAR)
TAGS = (*LENGTHS, *FEATURES)


class Hairstyle(NamedTuple):
    tags: tuple[str, ...]
    """One of `LENGTHS`, and then any of `FEATURES`."""
    colour: str | None
    """It is None for headwear, whose colour is named as any cloth's is."""


class KnowsHair(KeepsPixels):
    """It judges by vectors and poses alone where it can, as every library and every kept slot has those."""

    @abstractmethod
    def hairstyles(self, vectors: Floats) -> list[Hairstyle]:
        """Name the hair that each of `vectors` (slots, slot_width) describes."""

    @abstractmethod
    def misfits(self, head: Subject, poses: Floats) -> Floats:
        """Return how badly the hair of each of `poses` (donors, numbers) would suit a head.

        It grows with how far the donor must be bent, and with how much of the picture must be invented.
        """

    @abstractmethod
    def foreseen(self, head: Subject, vectors: Floats, poses: Floats) -> list[list[str]]:
        """Return those `flaws` of each donor that its hair's vector and its pose tell."""

    @abstractmethod
    def flaws(self, head: Subject, donor: Subject, is_upload: bool) -> list[str]:
        """Say why a donor's hair cannot look right on a head, if it cannot.

        How well it is cut out is judged only for an upload, as other hair has been chosen for a library.
        """

    @abstractmethod
    def restored(self, crop: SubjectCrop, vectors: Floats, pose: Floats, pixels: Pixels, masks: Pixels) -> Subject:
        """Return a donor from what a library stores of it, with no pass of a network."""

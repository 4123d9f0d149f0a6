"""A loaded model whose layers are the objects of any picture."""

from collections.abc import Callable
from pathlib import Path

import torch

from slotpaint.editing.frozen import Downloads
from slotpaint.editing.layers.family import Family
from slotpaint.editing.layers.objects.arrangement import Stacking
from slotpaint.editing.layers.objects.compositor import ObjectCompositor
from slotpaint.editing.layers.objects.library_view import ObjectLibraryView
from slotpaint.editing.layers.objects.people import People
from slotpaint.editing.layers.objects.scenes import Scenes
from slotpaint.editing.layers.objects.segmenter import ObjectSegmenter
from slotpaint.editing.layers.parts.family import PartFamily
from slotpaint.editing.work import Work
from slotpaint.folders import stored_name
from slotpaint.library.layers.concepts import stored_libraries
from slotpaint.library.layers.file import OBJECTS
from slotpaint.library.layers.objects import ObjectLibrary
from slotpaint.library.rebuilt import rebuilt_folder
from slotpaint.model.checkpoint import Checkpoint, load_as
from slotpaint.model.cutouts import CutsOut


class ObjectFamily(Family):
    def __init__(
        self,
        folder: Path,
        checkpoint: Checkpoint,
        work: Work,
        device: torch.device,
        timeout: float | None,
        portraits: Callable[[], PartFamily],
    ) -> None:
        name, settings, people = stored_name(folder), checkpoint.settings, People(portraits)
        self.model = model = load_as(CutsOut, folder, checkpoint, device)
        built_in = ObjectLibrary(*stored_libraries(OBJECTS, folder, rebuilt_folder(work.data_dir, name)))
        self.library = library = ObjectLibraryView(name, built_in, checkpoint, work, model, people)
        self.segmenter = segmenter = ObjectSegmenter(
            Scenes(model, device, timeout), people, library, settings.slots - 1
        )
        self.arrangement = Stacking(segmenter, library, people, settings.max_slots)
        self.compositor = ObjectCompositor(model, people)
        self.downloads = Downloads(segmenter.networks)

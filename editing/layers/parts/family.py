"""A loaded model whose layers are the parts of one kind of subject."""

from pathlib import Path

import torch

from slotpaint.editing.frozen import Downloads
from slotpaint.editing.layers.family import Family
from slotpaint.editing.layers.parts.arrangement import Partition
from slotpaint.editing.layers.parts.compositor import PartCompositor
from slotpaint.editing.layers.parts.kept_files import PartFiles
from slotpaint.editing.layers.parts.library_view import PartLibraryView
from slotpaint.editing.layers.parts.segmenter import PartSegmenter
from slotpaint.editing.work import Work
from slotpaint.folders import stored_name
from slotpaint.library.layers.part_builder import PartBuilder
from slotpaint.library.layers.parts import PartLibrary
from slotpaint.model.checkpoint import Checkpoint, load_parts_model
from slotpaint.model.interface import Decoder
from slotpaint.model.portraits import KeepsPixels


class PartFamily(Family):
    model: KeepsPixels
    segmenter: PartSegmenter
    compositor: PartCompositor
    library: PartLibraryView

    def __init__(
        self,
        folder: Path,
        checkpoint: Checkpoint,
        work: Work,
        device: torch.device,
        timeout: float | None,
        decoder: Decoder,
    ) -> None:
        self.model = model = load_parts_model(folder, checkpoint, device)
        self.segmenter = segmenter = PartSegmenter(model, device, timeout)
        library = PartLibrary(
            folder, work.data_dir, PartBuilder(model, segmenter.sketch, checkpoint.fingerprint), timeout
        )
        files = PartFiles(model, segmenter)
        self.library = PartLibraryView(stored_name(folder), library, checkpoint, files, work, model, segmenter)
        self.arrangement = Partition(segmenter, self.library)
        self.compositor = PartCompositor(model, segmenter, decoder)
        self.downloads = Downloads(segmenter.networks, library.store.task)

"""Write the shipped library of `portraits`. Hair that `hairstyles.csv` labels as faulty is not listed.

python -m slotpaint.training.recipes.portraits.teachers.library CLONE_OF_FAKER_JS_ASSETS_PERSON_PORTRAIT
"""

import csv
import sys
from dataclasses import replace
from pathlib import Path

import torch

from slotpaint.folders import PORTRAITS, SHIPPED
from slotpaint.library.holdings import load_builder
from slotpaint.library.layers.file import PARTS, LayerLibraryFile
from slotpaint.library.layers.part_builder import PartBuilder
from slotpaint.model.portraits import HAIR


def main(root: Path) -> None:
    builder, records = load_builder(folder := SHIPPED / PORTRAITS, torch.device("cpu")), []
    assert isinstance(builder, PartBuilder)
    for row in csv.DictReader(Path(__file__).with_name("hairstyles.csv").read_text().splitlines()):
        kind, number = row["portrait"].split("-")
        if record := builder.read((root / (name := f"{kind}/512/{int(number)}.jpg")).read_bytes()):
            record.entries[HAIR] = replace(record.entries[HAIR], listed="faulty" not in row["labels"])
            records.append(replace(record, name=name))
    LayerLibraryFile(records, builder.fingerprint, PARTS.load(folder).address).save(folder / PARTS.index)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from slotpaint.training.data.copies import Copies
from slotpaint.training.data.dataset import write_dataset
from slotpaint.training.data.sources import Wanted
from slotpaint.training.find_source import find_source


def dataset_with_copies(pictures, folder):
    (folder / "pictures").mkdir()
    for number, picture in enumerate(pictures):
        picture.save(folder / "pictures" / f"{number}-first.png")
        picture.resize((picture.width // 2, picture.height // 2)).save(folder / "pictures" / f"{number}-small.png")
        if number % 2:
            picture.save(folder / "pictures" / f"{number}-recompressed.jpg", quality=40)
    examples = list(find_source(folder / "pictures").examples(Wanted(64, 1000, folder)))
    return write_dataset(folder / "data", examples, (32, 64)), {example.name: example for example in examples}


@pytest.mark.parametrize("kind", ["drawings", "photographs"])
def test_no_copy_of_a_held_out_picture_is_trained_on(kit, tmp_path, request, kind):
    if kind == "drawings":
        pictures = [kit.snowman(seed) for seed in range(40)]
    else:
        pictures = [Image.open(file) for file in sorted(request.getfixturevalue("portraits").glob("*.jpg"))[:40]]
    data, examples = dataset_with_copies(pictures, tmp_path)
    originals = [name.partition("-")[0] for name in data.names]
    assert 9 <= data.held_out <= 10 and len(originals) == 100
    assert not set(originals[: data.trained_on]) & set(originals[data.trained_on :])
    for name, key, picture in zip(data.names, data.keys, data.large, strict=True):
        assert (examples[name].key, examples[name].picture.tobytes()) == (key, picture.numpy().tobytes())


@given(greys=st.lists(st.integers(0, 255), min_size=1, max_size=60), most=st.integers(1, 10))
def test_what_is_held_out_has_no_copy_left_behind(greys, most):
    thumbnails = torch.tensor(greys, dtype=torch.uint8)[:, None].expand(-1, 12)
    chosen = Copies(thumbnails).separable(most)
    assert len(chosen) <= most
    assert all(abs(greys[row] - grey) >= 5 for row in chosen for other, grey in enumerate(greys) if other not in chosen)

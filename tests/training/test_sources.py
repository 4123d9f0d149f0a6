import h5py
import numpy as np
import pytest
import torch
from PIL import Image

import slotpaint
from slotpaint.training.data.dataset import mapped, write_dataset
from slotpaint.training.data.sources import Wanted
from slotpaint.training.find_source import find_source
from slotpaint.training.recipes.compact.guide import load_guide, write_found_parts
from slotpaint.training.swaps import as_collages


def read(source, scratch, count=1000, masks=False, size=64, **limits):
    return list(find_source(source, masks).examples(Wanted(size, count, scratch, **limits)))


def test_a_key_does_not_depend_on_the_size_or_the_format(figures, tmp_path):
    (tmp_path / "a").mkdir()
    Image.open(figures / "7.png").save(tmp_path / "a" / "seven.BMP")
    [copy] = read(tmp_path / "a", tmp_path, size=32, fewest=1)
    assert copy.key == next(each.key for each in read(figures, tmp_path) if each.name == "7.png")


def test_reading_stops_when_time_is_up_but_not_before_there_are_enough(figures, tmp_path, capsys):
    assert len(read(figures, tmp_path, until=0)) == 30
    assert "a sample of 30 of the 60 files" in capsys.readouterr().err


def test_a_sorted_hdf5_file_is_sampled_fairly(tmp_path):
    images = np.zeros((240, 8, 12, 3), np.uint8) + np.arange(240, dtype=np.uint8)[:, None, None, None]
    with h5py.File(tmp_path / "3dshapes.h5", "w") as file:
        file.create_dataset("images", data=images, chunks=(60, 4, 4, 1), compression="gzip")
    examples = read(tmp_path / "3dshapes.h5", tmp_path, 100)
    rows = [example.picture.getpixel((5, 5))[0] for example in examples]
    assert [example.name for example in examples] == [f"images[{row}]" for row in rows]
    assert len(set(rows)) == 100
    assert {row // 60 for row in rows[-25:]} == {0, 1, 2, 3}


def test_files_that_are_not_like_3dshapes_are_named(tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["images"] = np.zeros((60, 3, 8, 8), np.uint8)
    (tmp_path / "cut.h5").write_bytes((tmp_path / "other.h5").read_bytes()[:900])
    for name, message in (("other.h5", "needs `images`"), ("cut.h5", "nor a whole HDF5 file")):
        with pytest.raises(slotpaint.InputError, match=message):
            read(tmp_path / name, tmp_path)


@pytest.mark.parametrize(
    "saved",
    [
        lambda mask: mask,
        lambda mask: mask.convert("RGB"),
        lambda mask: mask.convert("P"),
        lambda mask: Image.fromarray(np.asarray(mask).astype(np.uint16)),
        lambda mask: mask.resize((128, 128), Image.Resampling.NEAREST),
    ],
)
def test_masks_read_the_same_however_they_were_saved(tmp_path, figure, saved, capsys):
    (tmp_path / "masks").mkdir()
    picture, mask = figure(3)
    picture.save(tmp_path / "One.jpg")
    figure(4)[0].save(tmp_path / "two.png")
    saved(mask).save(tmp_path / "masks" / "one.PNG")
    source = find_source(tmp_path, tmp_path / "masks")
    [example] = source.examples(Wanted(64, 10, tmp_path, fewest=1))
    assert list(source.parts) == ["label-0", "label-1", "label-2"]
    assert (example.labels == np.asarray(mask)).all()
    assert "two.png: it has no mask" in capsys.readouterr().err


def test_smoothed_masks_are_refused(tmp_path, figure):
    (tmp_path / "masks").mkdir()
    figure(0)[0].save(tmp_path / "a.png")
    figure(0)[1].point(lambda level: 100 * level).save(tmp_path / "masks" / "a.jpg")
    with pytest.raises(slotpaint.InputError, match="more than 16 labels"):
        read(tmp_path, tmp_path, masks=tmp_path / "masks", fewest=1)


def test_parts_are_found_without_masks(figures, figure, tmp_path):
    data = write_dataset(tmp_path / "data", read(figures, tmp_path), (64, 64))
    assert write_found_parts(tmp_path, data, None) == 3
    guide = load_guide(tmp_path, data, 3, 14)
    truth = np.stack([figure(int(name.split(".")[0]))[1] for name in data.names[: data.trained_on]])
    # Largest first: the sky, the floor and the ball.
    assert (np.array([0, 2, 1])[guide.labels] == truth).mean() > 0.99
    assert guide.nearness.argmax() == 2 and guide.nearness.argmin() == 0


def test_a_collage_is_the_true_swap_wherever_it_is_trusted(figure):
    numbers = [1, 5, 12, 20] * 3 + [6, 14, 3, 9] * 3
    images = torch.from_numpy(np.stack([figure(n)[0] for n in numbers])).permute(0, 3, 1, 2) / 255
    labels = torch.from_numpy(np.stack([figure(n)[1] for n in numbers])).long()
    torch.manual_seed(0)
    swaps = as_collages(images, labels, torch.tensor([-2, 0.0, -1]))
    assert (swaps.donors[12:] < 12).any(0).all(), "every part should be swapped at least once"
    for drawn, known, allowed, (sky, ball, floor) in zip(
        swaps.images, swaps.known, swaps.allowed, swaps.donors, strict=True
    ):
        behind = images[floor].where(labels[floor] == 2, images[sky, :, :1, :1])
        assert ((drawn - images[ball].where(labels[ball] == 1, behind)) * known).abs().max() < 1e-6
        assert known.mean() > 0.85 and allowed[1][labels[ball] == 1].all()


def test_an_untidy_folder_gives_its_own_pictures_upright(tmp_path, figure):
    folder, exif = tmp_path / "mine", Image.Exif()
    exif[274] = 6
    for number, name in enumerate(("mine/7.png", "mine/@eaDir/7.png/T.png", "disk/8.png")):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        figure(number)[0].rotate(90).save(tmp_path / name, exif=exif)
    Image.new("L", (8, 8)).save(folder / "7-masklabel.png")
    figure(5)[0].save(folder / "9.heic")
    (folder / "linked").symlink_to(tmp_path / "disk")
    pictures = {example.name: example.picture for example in read(folder, tmp_path, fewest=1)}
    assert pictures.keys() == {"7.png", "9.heic", "linked/8.png"}
    assert pictures["linked/8.png"].tobytes() == figure(2)[0].tobytes()


def test_data_that_is_larger_than_the_memory_is_mapped(tmp_path):
    with (file := tmp_path / "sparse.bin").open("wb") as sparse:
        sparse.seek(2**40 - 1)
        sparse.write(b"\7")
    try:
        assert mapped(file, 2**30, 2**10)[torch.tensor([0, -1]), -1].tolist() == [0, 7]
    finally:
        file.unlink()

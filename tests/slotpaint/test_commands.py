import json
import shlex
import socket

import pytest
from PIL import Image

import slotpaint
from slotpaint.cli import build_parser, main

BOB = {"topVariant": "bob", "hairColor": "#d6b370"}


@pytest.fixture
def run(tmp_path, monkeypatch, kit):
    monkeypatch.chdir(tmp_path)
    kit.avatar(320).save("me.png")
    kit.avatar(**BOB).save("friend.jpg", quality=95)
    return lambda *words: main([*words, "--data-dir", str(tmp_path / "data")])


def written(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("donor", ["friend.jpg", "friend.jpg:hair", "friend.jpg:1", "friend.jpg:0.5,0.15"])
def test_replace_one_file(run, kit, donor):
    assert run("replace", "me.png", "--target", "hair", "--with", donor, "-o", "new.png") == 0
    assert kit.psnr(Image.open("new.png"), kit.avatar(320, **BOB)) > 33


def test_photographs_come_as_heic_and_go_as_jpeg_or_webp(run, kit, tmp_path, capsys):
    (tmp_path / "phone").mkdir()
    kit.avatar(320).save("phone/IMG_1.HEIC", quality=90)
    swap = "--target", "hair", "--with", "friend.jpg"
    assert run("replace", "phone/IMG_1.HEIC", *swap, "-o", "new.jpg") == 0
    assert run("replace", "phone", *swap, "-o", "all", "--format", "webp", "--quality", "90") == 0
    for name, format in (("new.jpg", "JPEG"), ("all/IMG_1.webp", "WEBP")):
        assert Image.open(name).format == format and kit.psnr(Image.open(name), kit.avatar(320, **BOB)) > 30
    assert run("cutout", "me.png", "--target", "hair", "-o", "hair.jpg") == 0
    assert "transparent is white" in capsys.readouterr().err


def test_a_folder_is_mirrored_and_one_bad_file_spares_the_rest(run, kit, tmp_path, capsys):
    (tmp_path / "in" / "深い").mkdir(parents=True)
    for name in ("a.JPG", "a.png", "深い/фото 1.webp", ".hidden.png"):
        kit.avatar(128).save(tmp_path / "in" / name)
    (tmp_path / "in" / "broken.png").write_bytes(kit.saved(kit.avatar())[:500])
    (tmp_path / "in" / "notes.txt").write_text("not a picture")
    for _ in range(2):
        assert run("replace", "in", "--target", "hair", "--remove", "-o", "in/out") == 1
        assert written(tmp_path / "in" / "out") == ["a-2.png", "a.png", "深い/фото 1.png"]
    assert "broken.png: the file is truncated" in capsys.readouterr().err


@pytest.mark.parametrize("out", [".", "me.png", "link.png", "donor.png"])
def test_inputs_are_never_overwritten(run, kit, tmp_path, capsys, out):
    kit.avatar().save("donor.png")
    (tmp_path / "link.png").symlink_to("me.png")
    before = [(tmp_path / name).read_bytes() for name in ("me.png", "donor.png")]
    assert run("replace", "me.png", "--target", "hair", "--with", "donor.png", "-o", out) == 1
    assert "would overwrite an input" in capsys.readouterr().err
    assert [(tmp_path / name).read_bytes() for name in ("me.png", "donor.png")] == before


def test_compose_draws_a_picture_for_each_seed_or_each_file(run, kit, studio, tmp_path):
    assert run("compose", "me.png:face", "hair", "--count", "2", "--seed", "5", "-o", "seeds") == 0
    expected = studio.compose([slotpaint.FromPicture(kit.avatar(320), "face"), slotpaint.FromConcept("hair")], seed=6)
    assert Image.open("seeds/seed-6.png").tobytes() == expected.image.tobytes()
    assert run("compose", "seeds:hair", studio.library.tiles("face")[0].id, "-o", "each") == 0
    assert written(tmp_path / "each") == written(tmp_path / "seeds") == ["seed-5.png", "seed-6.png"]


def test_decompose_writes_slots_that_draw_its_reconstruction(run, studio, tmp_path):
    assert run("decompose", "me.png", "-o", "out") == 0
    slots = json.loads((tmp_path / "out" / "me" / "slots.json").read_text())["slots"]
    drawn = studio.compose([slotpaint.Slot(slot["vector"]) for slot in slots]).image
    assert Image.open("out/me/reconstruction.png").tobytes() == drawn.tobytes()
    assert Image.open("out/me/mask-1.png").getpixel((144, 40)) > 200


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["replace", "gone.png", "--target", "hair", "--remove"], "gone.png: No such file"),
        (["replace", "me.png", "--target", "hare", "--remove"], "no concept 'hare'"),
        (["replace", "me.png", "--with", "gone.png"], "not a file, a library id or a concept"),
        (["replace", "me.png", "--with", "hair", "-o", "new.gif"], "ends in .png, .jpg, .webp or .psd"),
        (["compose", "hair", "-o", "new.jpg", "--format", "webp"], "--out ends in .jpg"),
        (["compose", "hair", "--quality", "0"], "quality: must be"),
        (["compose", "me.png"], "say which slot"),
        (["compose", "hair", "--model", "nope"], "no model 'nope'"),
        (["complete", "hair", "--model", "scenes"], "a concept (background, object, row-"),
        (["complete", "me.png:hair", "--model", "scenes"], "this model has background, object, row-"),
        (["complete", "object@0.3", "--model", "scenes"], "a place is @X,Y"),
        (["complete", "."], "this is a folder"),
        (["complete", "--count", "0"], "--count: must be at least 1"),
        (["complete", ".:hair", "--count", "2"], "one folder or a --count"),
        (["replace", "me.png", "--target", "1", "--move", "120,80"], "--move.place: x and y are fractions"),
    ],
)
def test_mistakes_get_a_message(run, capsys, words, message):
    assert run(*words) == 1
    assert message in capsys.readouterr().err


def test_a_port_in_use_gets_a_message(run, capsys):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        assert run("serve", "--no-browser", "--port", str(ours.getsockname()[1])) == 1
    assert "--port: cannot listen" in capsys.readouterr().err


def test_every_public_name_loads():
    assert all(getattr(slotpaint, name) is not None for name in slotpaint.__all__)


def test_complete_draws_a_picture_for_each_seed(run, tmp_path):
    assert run("complete", "me.png:hair", "--count", "3", "-o", "whole") == 0
    assert len({file.read_bytes() for file in (tmp_path / "whole").iterdir()}) == 3
    assert run("complete", "--model", "stacks", "-o", "new.png") == 0
    assert Image.open("new.png").size == (288, 288)


def test_an_object_is_placed_and_then_moved(run, tmp_path):
    assert run("compose", "background", "object@0.3,0.7", "--model", "scenes", "-o", "one.png") == 0
    assert (
        run("replace", "one.png", "--target", "0.3,0.7", "--move", "0.7,0.6", "--model", "scenes", "-o", "b.png") == 0
    )
    assert run("decompose", "b.png", "--model", "scenes", "-o", "parts") == 0
    _, moved = json.loads((tmp_path / "parts" / "b" / "slots.json").read_text())["slots"]
    assert moved["centre"] == pytest.approx((0.7, 0.6), abs=0.02)


def test_a_part_is_recoloured_and_nudged(run, capsys):
    studio, hair = slotpaint.load(), ("replace", "me.png", "--target", "hair")
    assert run(*hair, "--colour", "red", "-o", "red.png") == 0
    assert Image.open("red.png").tobytes() == studio.adjust("me.png", "hair", colour="red").image.tobytes()
    assert run(*hair, "--with", "friend.jpg@down=0.02,flip,colour=#36c", "-o", "blue.png") == 0
    new = slotpaint.Adjusted(slotpaint.FromPicture("friend.jpg", "hair"), shift=(0, 0.02), flip=True, colour="#36c")
    assert Image.open("blue.png").tobytes() == studio.replace("me.png", "hair", new).image.tobytes()
    assert run(*hair, "--colour", "blurple") == 1 and "not a colour" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Toy", "Toy"),
        ("wall floor", "wall floor"),
        ('"7"', "7"),
        ("a=B", "a=B"),
        ("True", True),
        ("1E-3", 0.001),
        (".5", 0.5),
    ],
)
def test_a_setting_keeps_its_case_and_its_command_repeats_it(text, value):
    settings = dict(build_parser().parse_args(["train", "scenes", "--set", f"thing={text}"]).settings)
    assert settings == {"thing": value} and type(settings["thing"]) is type(value)
    words = shlex.split(slotpaint.TrainingSpec("scenes", settings=settings).command())
    assert dict(build_parser().parse_args(words[1:]).settings) == settings


@pytest.mark.parametrize("preset", ["compact", "mixture", "3dshapes"])
@pytest.mark.parametrize("name", ["image_size", "slots"])
def test_text_for_a_number_is_refused_by_name(run, capsys, preset, name):
    assert run("train", "avatars", "--preset", preset, "--set", f"{name}=Big") == 1
    assert capsys.readouterr().err.startswith(f"slotpaint train: {name}: ")


def test_frames_choose_among_the_avatars_of_one_sheet(run, kit):
    def sheet(first):
        both = Image.new("RGB", (576, 288))
        both.paste(first)
        both.paste(kit.avatar(**BOB), (288, 0))
        return both

    sheet(kit.avatar()).save("sheet.png")
    frames = ["--frame", "0,0,0.5,1", "--donor-frame", "0.5,0,1,1"]
    assert run("replace", "sheet.png", "--target", "hair", "--with", "sheet.png", *frames, "-o", "new.png") == 0
    assert kit.psnr(Image.open("new.png"), sheet(kit.avatar(**BOB))) > 35

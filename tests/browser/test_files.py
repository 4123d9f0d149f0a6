"""Pictures in and out: files, warnings, exports, saved prompts, and edits copied as code."""

import io
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from slotpaint.imaging.pictures import read_picture
from slotpaint.imaging.profiles import DISPLAY_P3

MARKUP = "<img src=x onerror=alert(1)> 髪"
ORIENTATION, TURNED_LEFT = 0x0112, 6


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def sample_image(editor):
    return Image.open(io.BytesIO(editor.sample(2))).convert("RGB")


def test_pictures_arrive_by_button_drop_paste_and_sample(editor):
    name = editor.page.locator("#file-name")
    description = editor.api.get("/models").json()["models"][0]["description"]
    expect(editor.page.locator("#open")).to_have_accessible_description(description)
    pictures = {editor.shown()}
    ways_in = {
        f"{MARKUP}.tiff": lambda name: editor.choose_file(name, encoded(sample_image(editor), "TIFF")),
        "dropped.png": lambda name: editor.send_file("drop", name, editor.sample(3)),
        "pasted.png": lambda name: editor.send_file("paste", name, editor.sample(4)),
        "Sample 2": lambda name: editor.button("Edit sample 2").click(),
    }
    for text, arrive in ways_in.items():
        with editor.new_picture():
            arrive(text)
        expect(name).to_have_text(text)
        pictures.add(editor.shown())
    assert len(pictures) == 5


def test_an_unreadable_file_names_the_cause_and_a_foreign_picture_is_warned_of_while_it_is_shown(editor):
    editor.apply_tile(0)
    picture = editor.shown()
    for name, content, cause in [
        ("drawing.png", b'<svg xmlns="http://www.w3.org/2000/svg"/>', "SVG"),
        ("cut.png", editor.sample(0)[:2000], "truncated"),
        ("nothing.png", b"", "empty"),
    ]:
        editor.choose_file(name, content)
        expect(editor.error).to_contain_text(name)
        expect(editor.error).to_contain_text(cause, ignore_case=True)
        expect(editor.button("Try again")).to_have_count(0)
    editor.expect_steps(2)
    assert editor.shown() == picture


def test_an_export_is_full_size_and_restores_its_prompt_when_dropped_back(editor):
    upright = Image.new("RGB", (1000, 800), "white")
    upright.paste(sample_image(editor).resize((800, 800)), (100, 0))
    exif = Image.Exif()
    exif[ORIENTATION] = TURNED_LEFT
    with editor.new_picture():
        editor.choose_file("me.jpg", encoded(upright.rotate(90, expand=True), "JPEG", exif=exif, quality=95))
    hair = editor.apply_tile(3)
    box = editor.picture.bounding_box()
    assert box["width"] / box["height"] == pytest.approx(1.25, abs=0.01)
    assert editor.pixels(editor.shown()).shape[1] < 1000

    name, png = editor.download()
    assert (name, editor.pixels(png).shape) == ("me-slotpaint.png", (800, 1000, 3))

    with editor.new_picture():
        editor.button("Edit sample 2").click()
    with editor.new_picture():
        editor.send_file("drop", name, png)
    editor.expect_slot("hair", hair)
    expect(editor.page.locator("#news")).to_contain_text("Restored the prompt")


def test_a_heic_opens_and_its_download_has_its_profile_and_resolution(editor):
    exif = Image.Exif()
    exif.update({282: 300, 283: 300})
    heic = encoded(sample_image(editor), "HEIF", icc_profile=DISPLAY_P3, exif=exif.tobytes())
    with editor.new_picture():
        editor.choose_file("IMG_1.HEIC", heic)
    editor.apply_tile(3)
    name, png = editor.download()
    written = Image.open(io.BytesIO(png))
    assert (name, written.info["icc_profile"]) == ("IMG_1-slotpaint.png", DISPLAY_P3)
    assert written.getpixel((0, 0)) == Image.open(io.BytesIO(heic)).getpixel((0, 0))
    assert read_picture(png).info["dpi"] == pytest.approx((300, 300), abs=0.01)


def test_prompts_are_saved_replaced_opened_and_deleted_by_name(editor):
    saved = editor.page.locator("#saved .saved")
    editor.apply_tile(0)
    editor.button("Save this prompt").click()
    editor.answer("Save", MARKUP)
    expect(saved).to_have_text([MARKUP])

    hair = editor.apply_tile(1)
    editor.button("Save this prompt").click()
    editor.answer("Save", MARKUP)
    with editor.page.expect_response(
        lambda reply: reply.status < 300 and "/prompts" in reply.url and reply.request.method == "POST"
    ):
        editor.answer("Replace")
    editor.apply_tile(2)

    editor.load()
    expect(saved).to_have_count(1)
    with editor.new_picture():
        saved.click()
    editor.expect_slot("hair", hair)

    editor.button(f"Delete “{MARKUP}”").click()
    editor.answer("Delete")
    expect(saved).to_have_count(0)
    assert editor.api.get("/prompts").json()["prompts"] == []


def test_copied_code_draws_the_exported_picture(editor, tmp_path):
    if not (shutil.which("sh") and shutil.which("curl")):
        pytest.skip("needs sh and curl")
    # Uncompressed, so that the request is longer than a shell lets one argument be.
    bitmap = encoded(sample_image(editor).resize((300, 300)), "BMP")
    with editor.new_picture():
        editor.choose_file('it\'s "$mine".bmp', bitmap)
    editor.apply_tile(0)
    exported = editor.pixels(editor.download()[1])
    assert not np.array_equal(exported, editor.pixels(bitmap))

    for language, interpreter in {"curl": "sh", "Python": sys.executable}.items():
        editor.button("Settings and code").click()
        editor.button(f"Copy as {language}").click()
        expect(editor.page.locator("#news")).to_contain_text(f"Copied as {language}")
        code = editor.page.evaluate("navigator.clipboard.readText()")
        assert len(code) > 128 * 1024

        (folder := tmp_path / language).mkdir()
        direct = os.environ | {"no_proxy": "127.0.0.1"}
        subprocess.run([interpreter], input=code.encode(), cwd=folder, env=direct, check=True)
        assert np.array_equal(editor.pixels((folder / "slotpaint.png").read_bytes()), exported)

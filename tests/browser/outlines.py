"""Helpers for the tests of a model that outlines objects."""

import base64
import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect
from scipy.ndimage import distance_transform_edt

STEP = """async () => {
    const { prompt, masks, lifted } = (await import("/static/js/state/index.js")).session.step;
    return { masks, lifted, prompt: prompt.map((slot) => ({ ...slot, donor: slot.donor?.name })) };
}"""
FIRST_USE_MS = 120_000


def picture_of(content):
    return Image.open(io.BytesIO(content))


def png_of(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def prompt(editor):
    return editor.page.evaluate(STEP)["prompt"]


def slot_of(editor, key):
    [slot] = [slot for slot in prompt(editor) if slot["key"] == key]
    return slot


def inside(editor, key):
    """The point that is deepest inside what shows of a slot, as fractions."""
    step = editor.page.evaluate(STEP)
    mask = step["masks"][[slot["key"] for slot in step["prompt"]].index(key)]
    depth = distance_transform_edt(np.pad(np.asarray(picture_of(base64.b64decode(mask))) > 127, 1))[1:-1, 1:-1]
    y, x = np.unravel_index(depth.argmax(), depth.shape)
    return (x + 0.5) / depth.shape[1], (y + 0.5) / depth.shape[0]


def height(slot):
    return slot["bounds"][3] - slot["bounds"][1]


def open_sample(editor):
    """The samples are those of `scenes`, which have several objects that stand apart."""
    editor.page.route(
        "**/photos/samples/*",
        lambda route: route.fulfill(response=route.fetch(url=route.request.url.replace("photos", "scenes"))),
    )
    editor.page.goto("/?model=photos")
    expect(editor.page.locator("#prompt .card").first).to_be_visible(timeout=FIRST_USE_MS)
    expect(editor.tiles(None).first).to_be_visible()
    return editor


def expect_selected(editor, selected=True):
    expect(editor.page.locator("#outline")).to_be_visible(visible=selected)


def drag(editor, start, end):
    with editor.new_step():
        editor.start_drag(start, end)
        editor.page.mouse.up()


def click(editor, point, key=None):
    if key:
        editor.page.keyboard.down(key)
    editor.page.mouse.click(*editor.at(*point))
    if key:
        editor.page.keyboard.up(key)

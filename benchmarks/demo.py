"""Record the real editor as docs/images/editor.webp: python benchmarks/demo.py

Each frame is a screenshot of a page that has settled, so the film does not show how long the server takes.
"""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from playwright.sync_api import expect
from serving import editor, server

FILM = Path(__file__).parents[1] / "docs" / "images" / "editor.webp"
VIEWPORT = {"width": 1280, "height": 760}
FRAME_MS = 50
ARROW = np.array([(0, 0), (0, 17), (4, 13), (7, 20), (10, 19), (7, 12), (12, 12)]) * 1.4
SEEDED = "() => { let state = 7; Math.random = () => (state = (state * 48271) % 2147483647) / 2147483647; }"
# While the pointer is between two frames, the page must not take the wait for a screenshot as a rest.
HIDE_PREVIEWS = """(hide) => {
    document.getElementById("preview").style.visibility = hide ? "hidden" : "";
    document.querySelector("#preview + .badge").style.visibility = hide ? "hidden" : "";
    document.querySelector(".ghost canvas")?.style.setProperty("opacity", hide ? "1" : "");
}"""
CENTRES = """async () => {
    const { session } = await import("/static/js/state/index.js");
    return session.step.prompt.map((slot) => slot.centre).filter(Boolean);
}"""


class Film:
    def __init__(self, page):
        self.page = page
        self.pointer = np.array([760.0, 420.0])
        self.frames = []
        self.durations = []

    def screenshot(self):
        return Image.open(io.BytesIO(self.page.screenshot(animations="disabled"))).convert("RGB")

    def shoot(self, milliseconds=FRAME_MS, still=None, key=None):
        frame = still.copy() if still else self.screenshot()
        draw = ImageDraw.Draw(frame)
        (x, y) = self.pointer
        draw.polygon([tuple(point) for point in ARROW + self.pointer], "#221f2e", "white", 2)
        if key:
            draw.rounded_rectangle((x + 24, y + 14, x + 104, y + 48), 8, "#221f2e")
            draw.text((x + 64, y + 31), key, "white", anchor="mm", font_size=18)
        self.frames.append(frame)
        self.durations.append(milliseconds)

    def settle(self, milliseconds):
        self.page.wait_for_timeout(200)
        expect(self.page.locator("#frame")).to_have_attribute("aria-busy", "false")
        self.page.locator("[data-slot-id]").first.wait_for()
        self.page.wait_for_function("() => [...tiles.querySelectorAll('img')].every((image) => image.naturalWidth)")
        self.page.wait_for_timeout(500)
        self.shoot(milliseconds)

    def point(self, target):
        """Return the page coordinates of an element's middle, or of a place given in fractions of the picture."""
        locator, (x, y) = (target, (0.5, 0.5)) if hasattr(target, "click") else (self.page.locator("#picture"), target)
        box = locator.bounding_box()
        return np.array([box["x"] + x * box["width"], box["y"] + y * box["height"]])

    def glide(self, target, frames=8, dragging=False):
        start = self.pointer
        end = self.point(target)
        still = None if dragging else self.screenshot()
        for share in (1 - np.cos(np.linspace(0, np.pi, frames + 1)[1:])) / 2:
            self.pointer = start + share * (end - start)
            if dragging:
                self.page.mouse.move(*self.pointer)
                self.page.evaluate(HIDE_PREVIEWS, True)
            self.shoot(still=still)
        self.page.mouse.move(*end)

    def click(self, target, milliseconds):
        self.glide(target)
        self.page.mouse.click(*self.pointer)
        self.settle(milliseconds)

    def drag(self, source, target, milliseconds):
        self.glide(source)
        self.page.mouse.down()
        self.glide(target, 11, dragging=True)
        self.shoot(250)
        self.page.mouse.up()
        self.page.mouse.move(0, 0)
        self.page.evaluate(HIDE_PREVIEWS, False)
        self.settle(milliseconds)

    def save(self):
        first, *rest = self.frames
        first.save(FILM, save_all=True, append_images=rest, duration=self.durations, quality=90, minimize_size=True)


def main():
    expect.set_options(timeout=60_000)
    with server() as (url, *_), editor(url) as page:
        page.set_viewport_size(VIEWPORT)
        page.evaluate(SEEDED)
        film = Film(page)
        tiles = page.locator("[data-slot-id]")

        def button(name):
            return page.get_by_role("button", name=name, exact=True)

        def roomiest(*spots):
            return max(spots, key=lambda spot: np.linalg.norm(np.subtract(page.evaluate(CENTRES), spot), axis=1).min())

        film.settle(700)
        film.drag(tiles.nth(14), (0.5, 0.2), 1200)
        film.click(button("Research"), 400)
        film.click(button("scenes"), 900)
        film.drag(tiles.nth(18), roomiest((0.22, 0.56), (0.57, 0.57), (0.8, 0.56)), 1600)
        front = max(page.evaluate(CENTRES), key=lambda centre: centre[1])
        film.drag(front, roomiest((0.25, 0.76), (0.5, 0.76), (0.75, 0.76)), 1200)
        film.click(max(page.evaluate(CENTRES), key=lambda centre: centre[0]), 100)
        film.shoot(600, key="Delete")
        page.keyboard.press("Delete")
        film.settle(1100)
        film.click(page.locator("#complete-more"), 600)
        film.click(page.locator("#starting-slots button").last, 1300)
        film.click(page.locator("#complete"), 1300)
        page.mouse.click(*film.pointer)
        film.settle(1800)
    film.save()
    print(f"{FILM}: {len(film.frames)} frames, {sum(film.durations) / 1000:.0f} s, {FILM.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()

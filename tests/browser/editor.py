"""The page object that the browser tests drive the editor with."""

import base64
import io
import re
import time
from contextlib import contextmanager

import numpy as np
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect
from scipy.ndimage import distance_transform_edt

TIMEOUT_S = 30

# Whether the page would ask before it is left.
ASKS = "!dispatchEvent(new Event('beforeunload', { cancelable: true }))"
SEND_FILE = """([target, type, name, base64]) => {
    const data = new DataTransfer();
    data.items.add(new File([Uint8Array.from(atob(base64), (c) => c.charCodeAt(0))], name));
    const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
    const event = type === "paste" ? new ClipboardEvent(type, options) : new DragEvent(type, options);
    document.querySelector(target).dispatchEvent(event);
}"""
SHOWN_PROMPT = """async () => (await import("/static/js/state/index.js")).session.step.prompt"""
STORED_STEPS = """async () => {
    const { session } = await import("/static/js/state/index.js");
    const { loadPicture } = await import("/static/js/state/storage.js");
    const history = session.picture && (await loadPicture(session.picture.id))?.history;
    return history && [history.steps.length, history.index];
}"""


class Editor:
    """What a user can see and do on the page."""

    def __init__(self, page, api, downloads=None):
        self.page = page
        self.api = api
        self.downloads = downloads
        self.picture = page.locator("#picture")
        self.steps = page.locator("#history button")
        self.pictures = page.locator("#pictures .picture-cover")
        self.error = page.get_by_role("alert")

    def load(self, model=None):
        self.page.goto(f"/?model={model}" if model else "/")
        expect(self.tiles(None if model else "hair").first).to_be_visible()
        expect(self.page.locator("#prompt .card").first).to_be_visible()
        return self

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def model_option(self, name):
        """A model's button in the picker, whether or not that is open."""
        return self.page.locator(f"#models [data-model='{name}']")

    def tiles(self, concept="hair"):
        return self.page.locator(f"[data-slot-id][data-concept={concept}]" if concept else "[data-slot-id]")

    def prompt(self):
        return self.page.evaluate(SHOWN_PROMPT)

    def objects(self):
        """From the front of a scene, or the bottom of a tower."""
        return sorted((slot for slot in self.prompt() if slot["centre"]), key=lambda slot: -slot["centre"][1])

    def at(self, x, y, selector="#picture"):
        """The page coordinates of a point given as fractions of the picture."""
        box = self.page.locator(selector).bounding_box()
        return box["x"] + x * box["width"], box["y"] + y * box["height"]

    def start_drag(self, start, end):
        """Press and move the mouse, without letting go."""
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=2)

    def drop_tile(self, index, point):
        """Drag a tile to a point of the picture. Returns its id."""
        tile = self.tiles(None).nth(index)
        with self.new_step():
            self.start_drag(self.centre(tile), self.at(*point))
            self.page.mouse.up()
        return tile.get_attribute("data-slot-id")

    def point_at(self, slot):
        self.page.mouse.move(*self.at(*slot["centre"]))
        expect(self.page.locator("#part-name")).to_be_visible()

    def drag_object(self, slot, end):
        self.point_at(slot)
        with self.new_step():
            self.start_drag(self.at(*slot["centre"]), end)
            self.page.mouse.up()

    def press(self, key):
        with self.new_step():
            self.page.keyboard.press(key)

    def edit(self, *buttons):
        """Click buttons, of which the last adds a step."""
        with self.new_step():
            for name in buttons:
                self.button(name).click()

    def stroke(self, start, end, rest_until=None):
        """Move a finger. Unlike made-up pointer events, these touches also scroll."""
        screen = self.page.context.new_cdp_session(self.page)

        def touch(kind, *points):
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": list(points)})

        touch("touchStart", {"x": start[0], "y": start[1]})
        if rest_until:
            expect(rest_until).to_be_visible()
        for step in range(1, 9):
            x, y = (a + (b - a) * step / 8 for a, b in zip(start, end, strict=True))
            touch("touchMove", {"x": x, "y": y})
        touch("touchEnd")

    def open_brush(self):
        self.button("Brush").click()
        expect(self.page.locator("#brush-picture")).to_have_attribute("src", re.compile("^data:"))

    def make_stroke(self, start, end):
        """Make a stroke of the brush between two points, given as fractions of its picture."""
        box = self.page.locator("#brush-mask").bounding_box()
        self.start_drag(*((box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end)))
        self.page.mouse.up()

    def paint(self, start, end):
        with self.new_step():
            self.make_stroke(start, end)

    def expect_accessible(self):
        rules = {"target-size": {"enabled": True}}
        results = Axe().run(self.page, options={"resultTypes": ["violations"], "rules": rules})
        assert results.violations_count == 0, results.generate_report()

    def card(self, concept):
        return self.page.locator(f"#prompt [data-part={concept}]")

    def browse(self, concept):
        self.page.locator(f"#concepts [data-control={concept}]").click()
        expect(self.tiles(concept).first).to_be_visible()

    def expect_steps(self, count):
        expect(self.steps).to_have_count(count)
        expect(self.page.locator("#frame")).to_have_attribute("aria-busy", "false")

    def expect_slot(self, concept, slot_id):
        expect(self.card(concept)).to_have_attribute("data-library-id", slot_id)

    @contextmanager
    def new_step(self):
        """Wait for what is done in the block to add one step to the history."""
        count = self.steps.count()
        yield
        self.expect_steps(count + 1)

    @contextmanager
    def new_picture(self):
        """Wait for what is done in the block to show a picture that was not in the list."""
        known = self.pictures.evaluate_all("covers => covers.map((cover) => cover.dataset.control)")
        yield
        others = "".join(f":not([data-control='{name}'])" for name in known)
        expect(self.page.locator(f"#pictures [aria-current=true]{others}")).to_be_attached()
        self.expect_steps(1)

    def reveal_model(self, name):
        """Open whichever menu has a model's button."""
        menu = self.page.locator(".model-menu", has=self.page.locator(f"[data-model='{name}']"))
        for opener in (self.page.locator("#model"), menu.locator("> button")):
            if opener.is_visible():
                opener.click()

    def choose_model(self, name):
        """Pick a model, whether the picker is a row or a menu, and wait for its picture and library."""
        self.reveal_model(name)
        self.model_option(name).click()
        expect(self.model_option(name)).to_have_attribute("aria-pressed", "true")
        expect(self.tiles(None).first).to_be_visible()

    def second_tab(self):
        return Editor(self.page.context.new_page(), self.api)

    def apply_tile(self, index, concept="hair"):
        tile = self.tiles(concept).nth(index)
        slot_id = tile.get_attribute("data-slot-id")
        tile.click()
        self.expect_slot(concept, slot_id)
        return slot_id

    def shown(self, selector="#picture"):
        """The PNG that an image element shows."""
        return base64.b64decode(self.page.locator(selector).get_attribute("src").partition(",")[2])

    @staticmethod
    def pixels(png):
        return np.asarray(Image.open(io.BytesIO(png)).convert("RGB")).astype(int)

    def changed_since(self, before):
        """Which pixels of the picture differ visibly from an earlier PNG."""
        return np.abs(self.pixels(self.shown()) - self.pixels(before)).max(axis=2) > 24

    def region(self, png, concept):
        """Which pixels of a picture the model gives to a concept."""
        slots = self.api.post("/decompose", json={"image": base64.b64encode(png).decode()}).json()["slots"]
        size = Image.open(io.BytesIO(png)).size
        total = np.zeros(size[::-1])
        for slot in slots:
            if slot["concept"] == concept:
                mask = Image.open(io.BytesIO(base64.b64decode(slot["mask"])))
                total += np.asarray(mask.resize(size, Image.Resampling.BILINEAR))
        return total > 127

    def point_in(self, concept, selector="#picture"):
        """Page coordinates deep inside a concept's part of a shown picture."""
        region = self.region(self.shown(selector), concept)
        depth = distance_transform_edt(np.pad(region, 20))[20:-20, 20:-20]
        y, x = np.unravel_index(depth.argmax(), depth.shape)
        box = self.page.locator(selector).bounding_box()
        return box["x"] + box["width"] * x / depth.shape[1], box["y"] + box["height"] * y / depth.shape[0]

    @staticmethod
    def centre(locator):
        box = locator.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def sample(self, index, name="avatars"):
        [model] = [model for model in self.api.get("/models").json()["models"] if model["name"] == name]
        return self.api.get(model["samples"][index]).content

    def choose_file(self, name, content, button="#open"):
        with self.page.expect_file_chooser() as chooser:
            self.page.locator(button).click()
        chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})

    def send_file(self, how, name, content, target="#picture"):
        """Drop or paste a file."""
        self.page.evaluate(SEND_FILE, [target, how, name, base64.b64encode(content).decode()])

    def open_photograph(self, name, content):
        """Start with `portraits`, in a profile that has no history."""
        self.page.goto("/?model=portraits")
        self.choose_file(name, content, "#welcome-open")
        self.wait_for_photograph()
        return self

    def wait_for_photograph(self):
        """A server's first one waits for DINOv2 to be loaded, and perhaps downloaded."""
        expect(self.button("JPEG")).to_be_visible(timeout=4000 * TIMEOUT_S)
        expect(self.card("hair")).to_be_visible()

    def requests_to(self, path):
        """A list that gains the page's requests to a path from now on."""
        seen = []
        self.page.on("request", lambda request: request.url.endswith(path) and seen.append(request))
        return seen

    def wait_until_stored(self, steps, index):
        self.until(lambda: self.page.evaluate(STORED_STEPS) == [steps, index])

    def download(self, button="Download"):
        if self.downloads:
            return self._download_into_folder(button)
        with self.page.expect_download() as download:
            self.button(button).click()
        return download.value.suggested_filename, download.value.path().read_bytes()

    def _download_into_folder(self, button):
        """Firefox reports no download that a page makes of its own data. It writes a `.part`, and renames that."""

        def finished():
            return [file for file in self.downloads.glob("*.png") if file.stat().st_size]

        self.button(button).click()
        self.until(lambda: finished() and not any(self.downloads.glob("*.part")))
        [file] = finished()
        content = file.read_bytes()
        file.unlink()
        return file.name, content

    def answer(self, action, name=None):
        dialog = self.page.locator("dialog[open]:not(#model-dialog)")
        if name is not None:
            dialog.get_by_label("Name").fill(name)
        dialog.get_by_role("button", name=action).click()

    def hold(self, path, times=1):
        """Hold back the page's next requests to a path, or with None all. Their routes will appear in the list."""
        held = []
        self.page.route(f"**{path}", lambda route: held.append(route), times=times)
        return held

    def hold_edit(self, index=0, concept="hair"):
        """Click a tile, and return the route of its drawing, which is held back."""
        held = self.hold("/compose")
        self.tiles(concept).nth(index).dispatch_event("click")
        self.until(lambda: held)
        return held[0]

    def alter_models(self, alter):
        """Pass the page's /models through a function, and have the page ask again as it does on getting the focus."""
        models = alter(self.api.get("/models").json()["models"])
        self.page.route("**/models", lambda route: route.fulfill(json={"models": models}))
        self.page.evaluate("dispatchEvent(new Event('focus'))")

    def retrain(self):
        """Give every model another revision, as new weights do."""

        def opened(route):
            route.fulfill(json=route.fetch().json() | {"revision": "new"})

        self.page.route("**/open", opened)
        self.alter_models(lambda models: [model | {"revision": "new"} for model in models])

    def go_away(self, *parts):
        """Have the server seem to be gone, to the addresses that have those parts or else to all."""
        self.page.route(lambda url: not parts or any(part in url for part in parts), lambda route: route.abort())

    def until(self, condition):
        deadline = time.monotonic() + TIMEOUT_S
        while not condition():
            assert time.monotonic() < deadline, "the page never got there"
            self.page.wait_for_timeout(25)

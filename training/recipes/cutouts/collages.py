"""Training pictures whose whole objects are known: rendered solids, photographed subjects, and collages of both."""

import colorsys
import math
import random
import string
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw

from slotpaint.imaging.pictures import jpeg_bytes, read_picture
from slotpaint.model.filters import blur, distance_to, floats, hull, levels, mix, resize, scaled
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.training.synthetic.ray_tracer import RayTracer
from slotpaint.training.synthetic.solids import SHAPES, Solid
from slotpaint.training.synthetic.textures import PATTERNS, Paint, lightness, patterned, plain

SIDE = 448
SHAPE = (SIDE, SIDE)
CAMERAS = 16
WHITE = Paint((1, 1, 1), (1, 1, 1))
Y, X = np.indices(SHAPE, np.float32) / SIDE


class Labelled(NamedTuple):
    picture: Pixels
    labels: Pixels
    """(height, width): 0 for the background, and k for the kth object."""


class Collages:
    def __init__(self, photographs: Sequence[Labelled], seed: int) -> None:
        self._photographs = photographs
        self._rng = rng = random.Random(seed)
        self._noise = np.random.default_rng(seed)
        self._cameras = [
            RayTracer(
                (rng.uniform(-3, 3), -9, rng.uniform(1.5, 8)),
                (0, 0, 0.9),
                rng.uniform(0.26, 0.45),
                (rng.uniform(-1, 1), rng.uniform(-1, 0.4), rng.uniform(0.4, 1)),
                30,
            )
            for _ in range(CAMERAS)
        ]

    def _colour(self, saturation: float = 1) -> tuple[float, float, float]:
        return colorsys.hsv_to_rgb(self._rng.random(), saturation * self._rng.random(), self._rng.uniform(0.1, 1))

    def _surface(self) -> Floats:
        """Return a plain colour, a grain, a pattern, or the barest part of a photograph's background."""
        rng = self._rng
        surface = np.full((*SHAPE, 3), self._colour(rng.choice([0.08, 0.6])), np.float32)
        kind = rng.random()
        if kind < 0.15:
            grain = self._noise.normal(1, 0.4 * rng.random(), (rng.randint(8, 300), rng.randint(8, 300)))
            surface = scaled(surface, resize(grain.astype(np.float32), SHAPE))
        elif kind < 0.35:
            repeats = rng.choice([3, 4, 6, 10, 20]) / (0.6 + Y)
            pattern = lightness(rng.choice(list(PATTERNS)), repeats * (X - 0.5), repeats)
            surface = mix(surface, self._surface(), rng.uniform(0.3, 1) * pattern)
        elif kind < 0.65:
            picture, labels = rng.choice(self._photographs)
            room = distance_to(np.pad(labels > 0, 1, constant_values=True))[1:-1, 1:-1]
            y, x = np.unravel_index(room.argmax(), room.shape)
            reach = max(int(room.max() / 1.5), 1)
            patch = picture[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach]
            surface = floats(resize(np.pad(patch, ((0, 4 * reach),) * 2 + ((0, 0),), "reflect"), SHAPE))
        return surface

    def _shadow(self) -> Floats:
        """Return the light that passes something out of view."""
        corners = SIDE * (self._noise.uniform(-0.7, 0.7, (4, 2)) + self._noise.random(2)).astype(np.float32)
        return 1 - self._rng.uniform(0.15, 0.6) * blur(hull(corners, SHAPE), self._rng.choice([0.6, 1, 4, 20]))

    def _background(self) -> Floats:
        """Return a floor, perhaps before walls, and unevenly lit."""
        rng = self._rng
        ground = self._surface()
        horizon = rng.uniform(0.1, 0.6) + rng.gauss(0, 0.15) * (X - 0.5) + rng.gauss(0, 0.3) * abs(X - rng.random())
        for wall in range(rng.choice([0, 0, 0, 1, 2, 3])):
            is_wall = (horizon > Y) & (rng.choice([1, -1]) * (X - rng.random()) > 0 if wall else True)
            ground = mix(ground, self._surface(), blur(is_wall, 0.6))
        for _ in range(rng.choice([0, 0, 0, 1, 2])):
            ground = scaled(ground, self._shadow())
        return scaled(ground, 1 - rng.random() * ((X - rng.random()) ** 2 + (Y - rng.random()) ** 2) / 2)

    def _solid(self, least: float, most: float) -> Solid:
        rng = self._rng
        paint = plain(rng, rng.choice([(0.4, 1), (0.8, 1), (0.4, 1), (0, 0.3)]), (0.3, 1))
        if rng.random() < 0.1:
            paint = patterned(rng, (0.2, 0.9), (0.3, 0.6), (0.7, 1), 0.3)
        shape, radius = rng.choice(SHAPES), rng.uniform(least, most)
        return Solid(shape, paint, radius, radius * (shape == "sphere" or rng.uniform(0.6, 1.5)), rng.uniform(0, 2))

    def _rendered(self) -> tuple[Floats, Pixels]:
        """Return solids that are scattered on a floor, or stacked."""
        rng = self._rng
        solids: list[Solid] = []
        if rng.random() < 0.6:
            for _ in range(rng.randint(2, 14)):
                new = self._solid(0.22, 0.65).on_floor(rng.uniform(-2.6, 2.6), rng.uniform(-2, 3))
                if all(math.dist(new.centre, old.centre) > 1.2 * (new.radius + old.radius) for old in solids):
                    solids.append(new)
        else:
            x, y, top = rng.uniform(-1.5, 1.5), rng.uniform(-4.5, 1), 0.0
            for _ in range(rng.randint(2, 6)):
                new = self._solid(0.2, 0.45)
                solids.append(replace(new, centre=(x + rng.gauss(0, 0.13), y, top + new.half_height)))
                top += 2 * new.half_height
        image, labels = rng.choice(self._cameras).render(WHITE, WHITE, solids, SIDE)
        picture = floats(np.asarray(image)) ** rng.uniform(0.7, 2)
        shading = blur(np.where(labels > 0, 0.7, picture[..., 0]), rng.choice([0.5, 0.5, 4])) / picture.max()
        return mix(scaled(self._background(), shading), picture, blur(labels > 0, 0.4)), labels.astype(np.uint8)

    def _printed(self, sprite: Image.Image) -> Image.Image:
        """Return a sprite with labels and lettering on it, as a package has."""
        rng = self._rng
        paint = sprite.copy()
        draw = ImageDraw.Draw(paint)
        for _ in range(rng.randint(1, 5)):
            corner = np.multiply(sprite.size, [rng.uniform(-0.2, 0.7), rng.uniform(-0.1, 0.9)])
            size = np.multiply(sprite.size, [rng.uniform(0.15, 1.1), rng.uniform(0.1, 0.4)])
            fill, ink = (tuple(levels(np.array(self._colour(), np.float32)).tolist()) for _ in range(2))
            rng.choice([draw.ellipse, draw.rectangle])([*corner, *(corner + size)], fill)
            text = "".join(rng.choices(string.ascii_letters, k=rng.randint(0, 8)))
            draw.text(tuple(corner + size / 2), text, ink, anchor="mm", font_size=max(min(size) / 2, 4))
        paint.putalpha(sprite.getchannel("A"))
        return paint

    def _sprite(self, is_solid: bool) -> Image.Image:
        if is_solid:
            image, labels = self._rng.choice(self._cameras).render(
                WHITE, WHITE, [self._solid(0.9, 1.1).on_floor(0, 0)], SIDE
            )
            picture = levels(floats(np.asarray(image)) ** self._rng.uniform(0.7, 2.2))
        else:
            picture, labels = self._rng.choice(self._photographs)
        sprite = Image.fromarray(np.dstack([picture, levels(blur(labels > 0, 0.6))]))
        return sprite.crop(sprite.getbbox())

    def _shelves(self) -> Floats:
        """Return a wall of overlapping goods, out of focus."""
        rng = self._rng
        wall = Image.fromarray(levels(self._surface()))
        goods = [self._printed(self._sprite(rng.random() < 0.6)) for _ in range(3)]
        for _ in range(rng.randint(30, 70)):
            one = rng.choice(goods).resize((rng.randint(40, 110), rng.randint(70, 170)))
            wall.paste(one, (rng.randint(-60, SIDE), rng.randint(-90, SIDE)), one)
        return blur(floats(np.asarray(wall)), rng.uniform(1, 3.5)) * np.float32(rng.uniform(0.6, 1))

    def _collage(self) -> tuple[Floats, Pixels]:
        """Return one large product, a heap of tilted solids, or some scattered things."""
        rng = self._rng
        kind = rng.choice(["product", "heap", "scattered"])
        picture, labels = self._background(), np.zeros(SHAPE, np.uint8)
        x, y = (
            (rng.gauss(0.5, 0.08), rng.gauss(0.5, 0.05))
            if kind == "product"
            else (rng.uniform(0.2, 0.8), rng.uniform(0.45, 0.85))
        )
        if kind == "product" and rng.random() < 0.6:
            picture = self._shelves()
        cast = np.array([[1, 0, rng.gauss(0, 12)], [0, 1, rng.gauss(8, 8)]])
        darkness, softness = rng.uniform(0, 0.5), rng.uniform(0.6, 12)
        for number in range(1, 1 + (1 if kind == "product" else rng.randint(2, 6))):
            sprite = self._sprite(kind == "heap" or rng.random() < 0.55)
            if rng.random() < {"product": 0.9, "heap": 0, "scattered": 0.35}[kind]:
                sprite = self._printed(sprite)
            size = rng.uniform(*{"product": (0.35, 0.9), "heap": (0.1, 0.2), "scattered": (0.1, 0.4)}[kind])
            sprite = sprite.resize(
                (round(SIDE * size * rng.uniform(0.5, 1.2)), round(SIDE * size * rng.uniform(0.7, 1)))
            )
            sprite = sprite.rotate(rng.gauss(0, rng.choice([2, 25])), Image.Resampling.BILINEAR, expand=True)
            if kind == "heap":
                x, y = x + rng.gauss(0, 0.025), y - 0.3 * size
            elif kind == "scattered":
                x, y = rng.uniform(0.1, 0.9), rng.uniform(0.15, 0.9)
            layer = Image.new("RGBA", SHAPE)
            layer.paste(sprite, (round(SIDE * x - sprite.width / 2), round(SIDE * y - sprite.height / 2)))
            y -= 0.3 * size
            bands = floats(np.asarray(layer))
            picture = scaled(picture, 1 - darkness * blur(cv2.warpAffine(bands[..., 3], cast, SHAPE), softness))
            picture = mix(picture, bands[..., :3], bands[..., 3])
            labels[bands[..., 3] > 0.5] = number
        if kind == "product" and rng.random() < 0.5:
            # Something reaches in from the side, as a hand does.
            arm = np.zeros(SHAPE, np.uint8)
            for _ in range(rng.randint(1, 3)):
                tip = round(SIDE * (x + rng.gauss(-0.12, 0.08))), round(SIDE * rng.uniform(0.4, 0.85))
                cv2.line(arm, (0, SIDE), tip, (255,), rng.randint(25, 70))
            picture, labels[arm > 0] = mix(picture, self._surface(), blur(floats(arm), 0.8)), 2
        return picture, labels

    def draw(self) -> Labelled:
        rng = self._rng
        if (kind := rng.random()) < 0.2:
            return rng.choice(self._photographs)
        picture, labels = self._rendered() if kind < 0.55 else self._collage()
        if rng.random() < 0.3:
            picture = scaled(picture, self._shadow())
        side = rng.choice([200, 280, SIDE])
        picture = resize(picture, (side, side)) + self._noise.normal(0, 0.01 * rng.random(), (side, side, 1))
        saved = jpeg_bytes(Image.fromarray(levels(picture)), rng.randint(70, 98))
        return Labelled(np.array(read_picture(saved)), labels)

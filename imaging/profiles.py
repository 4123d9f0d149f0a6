"""ICC profiles of the two wide colour spaces that cameras name without embedding a profile."""

import struct
from collections.abc import Sequence

D50 = (0.9642, 1.0, 0.8249)
HEADER_BYTES = 128


def _fixed(numbers: Sequence[float]) -> bytes:
    return b"".join(struct.pack(">i", round(number * 2**16)) for number in numbers)


def _text(text: str) -> bytes:
    return b"mluc" + struct.pack(">3I4s2I", 0, 1, 12, b"enUS", 2 * len(text), 28) + text.encode("utf-16-be")


def _profile(name: str, primaries: Sequence[Sequence[float]], curve: Sequence[float]) -> bytes:
    """Return a display profile. `primaries` are in XYZ under D50, and `curve` is a gamma or like sRGB's."""
    from_d65 = (1.04788, 0.02292, -0.0502, 0.02959, 0.99048, -0.01706, -0.00923, 0.01508, 0.75168)
    tags = {
        b"desc": _text(name),
        b"cprt": _text("No copyright"),
        b"wtpt": b"XYZ \0\0\0\0" + _fixed(D50),
        b"chad": b"sf32\0\0\0\0" + _fixed(from_d65),
    }
    for band, primary in zip((b"r", b"g", b"b"), primaries, strict=True):
        tags[band + b"XYZ"] = b"XYZ \0\0\0\0" + _fixed(primary)
        tags[band + b"TRC"] = b"para" + struct.pack(">IHH", 0, 0 if len(curve) == 1 else 3, 0) + _fixed(curve)
    table, contents = struct.pack(">I", len(tags)), b""
    start = HEADER_BYTES + 4 + 12 * len(tags)
    for signature, content in tags.items():
        table += struct.pack(">4sII", signature, start + len(contents), len(content))
        contents += content + bytes(-len(content) % 4)
    made = (2026, 1, 1, 0, 0, 0)
    header = struct.pack(">I4xI12s6H4s28x", start + len(contents), 4 << 24, b"mntrRGB XYZ ", *made, b"acsp")
    return (header + _fixed(D50)).ljust(HEADER_BYTES, b"\0") + table + contents


DISPLAY_P3 = _profile(
    "Display P3",
    [(0.51512, 0.24120, -0.00105), (0.29198, 0.69225, 0.04189), (0.15710, 0.06657, 0.78407)],
    (2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045),
)
ADOBE_RGB = _profile(
    "Compatible with Adobe RGB (1998)",
    [(0.60974, 0.31111, 0.01947), (0.20528, 0.62567, 0.06087), (0.14919, 0.06322, 0.74457)],
    (563 / 256,),
)

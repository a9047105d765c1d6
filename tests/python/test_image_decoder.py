"""ImageDecoder, and through it each format of the image module, against Pillow."""

import functools
import io
import struct

import numpy as np
import pytest
from PIL import Image

import tenon
from oracle import parse

PIXELS = np.random.default_rng(0).integers(0, 256, (23, 37, 4), np.uint8)
DEEP = np.random.default_rng(1).integers(0, 65536, (5, 7), np.uint16)


@functools.cache
def session(pixel_format):
    node = f'y = ImageDecoder <pixel_format = "{pixel_format}"> (x)'
    return tenon.InferenceSession(parse(f"g (uint8[N] x) => (uint8[H, W, C] y) {{ {node} }}", 20))


def decode(file, pixel_format="RGB"):
    return session(pixel_format).run(None, {"x": np.frombuffer(file, np.uint8)})[0]


def encode(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def bitmap(width, height, bits, compression, table, pixels):
    start = 14 + 40 + len(table)
    header = struct.pack("<2sI4xI", b"BM", start + len(pixels), start)
    header += struct.pack("<IiiHHI20x", 40, width, height, 1, bits, compression)
    return header + table + bytes(pixels)


FORMS = [
    *[("BMP", mode, {}) for mode in ["1", "L", "P", "RGB", "RGBA"]],
    *[("PPM", mode, {}) for mode in ["1", "L", "RGB"]],
    *[("TIFF", mode, {}) for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]],
    *[("TIFF", "RGB", {"compression": name}) for name in ["tiff_lzw", "packbits"]],
    ("TIFF", "RGB", {"big_tiff": True}),
    *[("JPEG2000", mode, {}) for mode in ["L", "LA", "RGB", "RGBA"]],
    ("JPEG2000", "RGB", {"no_jp2": True}),
    *[("WEBP", mode, {"lossless": flag}) for mode in ["RGB", "RGBA"] for flag in (False, True)],
    ("PNG", "RGB", {}),
]
each_form = pytest.mark.parametrize(("kind", "mode", "options"), FORMS)


@each_form
def test_every_form_decodes_as_in_pillow(kind, mode, options):
    file = encode(Image.fromarray(PIXELS).convert(mode), kind, **options)
    expected = Image.open(io.BytesIO(file)).convert("RGBA").convert("RGB")
    np.testing.assert_array_equal(decode(file), expected)
    np.testing.assert_array_equal(decode(file, "BGR")[..., ::-1], expected)
    np.testing.assert_array_equal(decode(file, "Grayscale")[..., 0], expected.convert("L"))


@each_form
def test_damage_gives_an_empty_picture_or_some_picture(kind, mode, options, capfd):
    file = encode(Image.fromarray(PIXELS[:6, :9]).convert(mode), kind, **options)
    assert decode(file[:20]).shape in [(0, 0, 3), (6, 9, 3)]
    random = np.random.default_rng(0)
    for _ in range(60):
        damaged = np.frombuffer(file, np.uint8).copy()
        # Single low bits, so that no size becomes large enough to slow the test down.
        damaged[random.integers(len(file), size=2)] ^= 1
        try:
            assert decode(damaged[: random.choice([len(file), len(file) - 9])]).shape[2] == 3
        except (tenon.LimitError, tenon.OutOfMemoryError):
            continue
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("file", [b"", b"no picture", b"P6 2 2 255 abc", b"P2 1 1 9 10", b"P1 1 1"])
def test_what_cannot_be_decoded_is_empty(file):
    assert decode(file).shape == (0, 0, 3)


@pytest.mark.parametrize("kind", ["PNG", "PPM", "TIFF", "JPEG2000"])
def test_sixteen_bits_keep_their_high_byte(kind):
    found = decode(encode(Image.fromarray(DEEP), kind), "Grayscale")
    np.testing.assert_array_equal(found[..., 0], DEEP >> 8)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("mode", ["RGB", "P"])
def test_pixels_stay_as_stored_whatever_the_orientation(kind, mode):
    picture, exif = Image.fromarray(PIXELS).convert(mode), Image.Exif()
    exif[0x112] = 7
    np.testing.assert_array_equal(decode(encode(picture, kind, exif=exif)), picture.convert("RGB"))


GREYS = bytes(level for i in range(16) for level in (10 * i, 10 * i, 10 * i, 0))


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (b"P1 # A comment.\n3 2\n101 0 0 1", [[0, 255, 0], [255, 255, 0]]),
        (b"P2\n2 1\n#\n15\n15 5\n", [[255, 85]]),
        (b"P3 1 1 255 7 7 7", [[7]]),
        (
            bitmap(3, -2, 4, 0, GREYS, [0x12, 0x30, 0, 0, 0x45, 0x60, 0, 0]),
            [[10, 20, 30], [40, 50, 60]],
        ),
        # A run, the end of a row, three single pixels and the end.
        (
            bitmap(3, 2, 8, 1, GREYS, [3, 1, 0, 0, 0, 3, 2, 3, 4, 0, 0, 1]),
            [[20, 30, 40], [10, 10, 10]],
        ),
        # A jump, then a run of two colours that overshoots the row.
        (bitmap(4, 2, 4, 2, GREYS, [0, 2, 1, 1, 5, 0x12, 0, 1]), [[0, 10, 20, 10], [0, 0, 0, 0]]),
        (bitmap(2, 1, 16, 0, b"", [0xFF, 0x7F, 0x21, 0x04]), [[255, 8]]),
        (bitmap(1, 1, 16, 3, struct.pack("<3I", 0xF00, 0xF0, 0xF), [0x55, 0x05, 0, 0]), [[85]]),
    ],
)
def test_forms_that_pillow_does_not_write(file, expected):
    assert decode(file, "Grayscale")[..., 0].tolist() == expected

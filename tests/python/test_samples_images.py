"""The sample reader on pictures, against Pillow."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from command_line import assert_same, echo_model, failure, run, run_samples, tenon

BILINEAR = Image.Resampling.BILINEAR


def noise(width=37, height=23, mode="RGB"):
    pixels = np.random.default_rng(width).integers(0, 256, (height, width, 4), np.uint8)
    return Image.fromarray(pixels).convert(mode)


def save(picture, path, **options):
    picture.save(path, **options)
    return path


def pixels_of(path, *options, shape=("height", "width", 3)):
    model = echo_model(path.parent, x=("uint8", [1, *shape]))
    return run(model, "-i", path, *options)["x_out"][0]


def assert_same_decoding(actual, expected, path):
    # Pillow brings its own libjpeg, which may round differently.
    assert actual.shape == expected.shape
    assert np.abs(actual.astype(int) - expected).max() <= (path.suffix == ".jpg")


def write_png(path, header, rows):
    """For the forms that Pillow cannot write. `header` is the fields of IHDR."""
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", *header),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)),
        b"IEND",
    ]
    framed = [struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks]
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    return path


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        *[("a.png", mode, {}) for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]],
        ("a.png", "P", {"bits": 4, "transparency": 2}),
        *[("a.jpg", mode, {}) for mode in ["L", "RGB", "CMYK"]],
        ("a.jpg", "RGB", {"progressive": True, "subsampling": 0}),
        *[(f"a.{kind}", "RGBA", {}) for kind in ["jp2", "tif", "webp"]],
        *[(f"a.{kind}", "RGB", {}) for kind in ["bmp", "ppm"]],
    ],
)
def test_every_form_decodes_as_in_pillow(tmp_path, name, mode, options):
    source = (
        Image.frombytes(mode, (37, 23), noise(mode="RGBA").tobytes()) if mode == "CMYK" else None
    )
    path = save(source or noise(mode=mode), tmp_path / name, **options)
    for channels, wanted in [(1, "L"), (3, "RGB"), (4, "RGBA")]:
        expected = np.atleast_3d(Image.open(path).convert("RGBA").convert(wanted))
        assert_same_decoding(pixels_of(path, shape=("h", "w", channels)), expected, path)


def test_sixteen_bits_keep_their_precision(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 65536, (5, 7, 3)).astype(">u2")
    path = write_png(tmp_path / "a.png", (7, 5, 16, 2, 0, 0, 0), pixels)
    outputs = run(echo_model(tmp_path, x=("float32", [1, 5, 7, 3])), "-i", path)
    assert_same(outputs["x_out"][0], (pixels / 65535).astype(np.float32))
    assert_same(pixels_of(path), np.round(pixels / 257).astype(np.uint8))


def test_interlaced_png(tmp_path):
    pixels = np.asarray(noise())
    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2)]
    rows = [row for y, dy, x, dx in [*passes, (1, 2, 0, 1)] for row in pixels[y::dy, x::dx]]
    assert_same(pixels_of(write_png(tmp_path / "a.png", (37, 23, 8, 2, 0, 0, 1), rows)), pixels)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("orientation", range(1, 10))
def test_exif_orientation(tmp_path, name, orientation):
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif[0x100] = 37
    exif[0x112] = orientation
    path = save(noise(), tmp_path / name, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(path)))
    assert_same_decoding(pixels_of(path), expected, path)


def test_content_counts_and_not_the_extension(tmp_path):
    assert_same(pixels_of(save(noise(), tmp_path / "a.jpg", format="PNG")), np.asarray(noise()))


@pytest.mark.parametrize(
    ("name", "options"), [("a.png", {}), ("a.jpg", {}), ("a.jpg", {"progressive": True})]
)
@pytest.mark.parametrize("kept", [0.01, 0.5, 0.95])
def test_a_truncated_picture_is_an_error(tmp_path, name, options, kept):
    path = save(noise(100, 80), tmp_path / name, **options)
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * kept)])
    error = failure("run", echo_model(tmp_path, x=("uint8", [1, 8, 8, 3])), "-i", path)
    assert f"{name}': cannot decode" in error


@pytest.mark.parametrize("size", [(16, 16), (224, 224), (37, 9), (5, 23), (1, 2)])
def test_stretch_equals_pillow(tmp_path, size):
    sizes = [(37, 23), (23, 37), (1, 1), (640, 427), (300, 7)]
    (tmp_path / "in").mkdir()
    for index, source in enumerate(sizes):
        save(noise(*source), tmp_path / "in" / f"{index}.png")
    model = echo_model(tmp_path, x=("uint8", [1, size[1], size[0], 3]))
    for sample, source in zip(run_samples(model, "-i", tmp_path / "in"), sizes, strict=True):
        assert_same(sample["x_out"][0], np.asarray(noise(*source).resize(size, BILINEAR)))


@pytest.mark.parametrize("source", [(100, 61), (61, 100), (50, 32), (13, 11), (32, 32)])
def test_crop_is_resize_and_centre_crop_of_torchvision(tmp_path, source):
    scaled = [int(32 * side / min(source)) for side in source]
    left, top = [round((side - 32) / 2) for side in scaled]
    expected = noise(*source).resize(scaled, BILINEAR).crop((left, top, left + 32, top + 32))
    path = save(noise(*source), tmp_path / "a.png")
    assert_same(pixels_of(path, "--resize", "crop", "--size", 32), np.asarray(expected))


@pytest.mark.parametrize("source", [(100, 61), (61, 100), (13, 11)])
def test_letterbox_and_keep_aspect_fit_inside(tmp_path, source):
    path = save(noise(*source), tmp_path / "a.png")
    fitted = ImageOps.contain(noise(*source), (40, 30), BILINEAR)
    assert_same(pixels_of(path, "--resize", "keep-aspect", "--size", "40x30"), np.asarray(fitted))
    boxed = Image.new("RGB", (40, 30), (114, 114, 114))
    boxed.paste(fitted, ((40 - fitted.width) // 2, (30 - fitted.height) // 2))
    actual = pixels_of(path, "--resize", "letterbox", "--fill", "114/255", shape=(30, 40, 3))
    assert_same(actual, np.asarray(boxed))


def test_keep_aspect_scales_to_the_side_that_the_model_fixes(tmp_path):
    path = save(noise(100, 20), tmp_path / "a.png")
    actual = pixels_of(path, "--resize", "keep-aspect", shape=(48, "width", 3))
    assert_same(actual, np.asarray(noise(100, 20).resize((240, 48), BILINEAR)))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_mean_and_std_follow_the_order_of_the_models_channels(tmp_path, dtype):
    model = echo_model(tmp_path, x=(dtype, ["batch", 3, 23, 37]))
    options = ["-i", save(noise(), tmp_path / "a.png"), "--bgr", "--mean=.1,.2,.3", "--std=0.5"]
    expected = (np.asarray(noise())[..., ::-1] / 255 - [0.1, 0.2, 0.3]) / 0.5
    assert_same(run(model, *options)["x_out"][0], expected.transpose(2, 0, 1).astype(dtype))
    assert tenon("run", model, *options).stderr == (
        "tenon: picture for 'x': stretched to 37x23 (antialiased bilinear), BGR, NCHW, "
        f"{dtype} from 0 to 1, mean 0.1 0.2 0.3, std 0.5\n"
    )


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        (None, (1, 3, 23, 37)),
        (["n", "c", "h", "w"], (1, 3, 23, 37)),
        (["n", 1, 8, 9], (1, 1, 8, 9)),
        (["n", 8, 9, 1], (1, 8, 9, 1)),
        ([3, "h", "w"], (3, 23, 37)),
        (["h", "w", 3], (23, 37, 3)),
        (["n", 8, 9], (1, 8, 9)),
        (["n", "frames", 3, 8, 9], (1, 1, 3, 8, 9)),
    ],
)
def test_layout_follows_the_model(tmp_path, declared, expected):
    model = echo_model(tmp_path, x=("float32", declared))
    assert run(model, "-i", save(noise(), tmp_path / "a.png"))["x_out"].shape == expected


@pytest.mark.parametrize(
    ("kind", "options", "code", "message"),
    [
        (("float32", [1, 784]), [], 1, "has rank 2"),
        (("float32", [1, 5, 8, 8]), [], 1, "1, 3 or 4 channels"),
        (("int8", [1, 3, 8, 8]), [], 1, "cannot hold"),
        (("uint8", [1, 3, 8, 8]), ["--mean=0.5"], 2, "needs a floating-point input"),
        (("float32", [1, 1, 8, 8]), ["--mean=1,2,3"], 2, "3 values, and the model takes 1 channel"),
        (("float32", [1, 3, 8, 8]), ["--std=0"], 2, "cannot be 0"),
        (("float32", [1, 3, 8, 8]), ["--size=9"], 2, "fixes the width at 8"),
        (("float32", [1, 3, 8, 8]), ["--resize=keep-aspect"], 2, "needs a free side"),
        (("float32", [1, 3, 8, 8]), ["--fill=114"], 2, "expected 0 to 1"),
    ],
)
def test_pictures_that_do_not_suit_the_model(tmp_path, kind, options, code, message):
    path = save(noise(), tmp_path / "a.png")
    assert message in failure("run", echo_model(tmp_path, x=kind), "-i", path, *options, code=code)


def test_picture_options_without_a_picture_are_pointed_out(tmp_path):
    model = echo_model(tmp_path, x=("float32", [1, 3, 8, 8]))
    assert "picture options did nothing" in tenon("run", model, "-i", "rnd", "--bgr").stderr

import io
import os
import struct
import subprocess
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageFile, PngImagePlugin

from mirage.media import colour, decode
from mirage.media.decode import read_image
from mirage.media.unreadable import UnreadableImage
from tests.tiny import picture

UPRIGHT = np.asarray(picture(0, (64, 48)))
RAMP = np.tile(np.arange(256, dtype=np.uint8), (8, 1))
# How a camera stores the upright picture under each orientation, from the EXIF standard's table.
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.transpose(1, 0, 2),
    6: np.rot90(UPRIGHT),
    7: UPRIGHT[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(UPRIGHT, -1),
}


def read(source, min_side=448):
    return np.asarray(read_image(source, min_side=min_side))


def assert_looks_like(pixels, expected, tolerance=0):
    expected = np.dstack([expected] * 3) if expected.ndim == 2 else expected
    assert pixels.shape == expected.shape
    assert np.abs(pixels.astype(int) - expected).mean() <= tolerance


def exif_with(tags):
    exif = Image.Exif()
    exif.update(tags)
    return exif


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "avif", "heic"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_out_upright(tmp_path, orientation, suffix):
    pillow_heif.register_heif_opener()
    file = tmp_path / f"a.{suffix}"
    Image.fromarray(STORED[orientation]).save(file, exif=exif_with({274: orientation}).tobytes())
    assert_looks_like(read(file), UPRIGHT, tolerance=9)
    with Image.open(io.BytesIO(file.read_bytes())) as opened:
        assert_looks_like(read(opened), UPRIGHT, tolerance=9)


@pytest.mark.parametrize(
    ("mode", "suffix", "tolerance"),
    [("CMYK", "jpg", 6), ("CMYK", "tiff", 0), ("P", "png", 0), ("P", "gif", 0), ("RGB", "bmp", 0), ("RGB", "jp2", 0)],
)
def test_colour_modes(tmp_path, mode, suffix, tolerance):
    image = Image.fromarray(UPRIGHT)
    (image.quantize() if mode == "P" else image.convert(mode)).save(tmp_path / f"a.{suffix}")
    assert_looks_like(read(tmp_path / f"a.{suffix}"), UPRIGHT, tolerance)


def test_grey_and_one_bit(tmp_path):
    Image.fromarray(RAMP).save(tmp_path / "grey.png")
    Image.fromarray(RAMP > 99).save(tmp_path / "bits.png")
    assert_looks_like(read(tmp_path / "grey.png"), RAMP)
    assert_looks_like(read(tmp_path / "bits.png"), (RAMP > 99) * 255)


def test_an_icc_profile_is_applied_and_a_broken_one_ignored(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    Image.fromarray(UPRIGHT[..., ::-1]).save(tmp_path / "swapped.png", icc_profile=swapped)
    Image.fromarray(UPRIGHT).save(tmp_path / "broken.png", icc_profile=b"nonsense")
    assert_looks_like(read(tmp_path / "swapped.png"), UPRIGHT, tolerance=1)
    assert_looks_like(read(tmp_path / "broken.png"), UPRIGHT)


@pytest.mark.parametrize(
    ("dtype", "white"), [("<u2", 65535), (">u2", 65535), ("i4", 65535), ("f2", 1), ("f4", 1), ("f4", 255), ("f8", 1)]
)
@pytest.mark.parametrize("tones", [RAMP, UPRIGHT], ids=["grey", "colour"])
def test_deep_tiffs_keep_their_tones(tmp_path, tones, dtype, white):
    values = (tones / 255 * white).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb" if tones.ndim == 3 else "minisblack")
    assert_looks_like(read(tmp_path / "a.tif"), tones, tolerance=1)


@pytest.mark.parametrize("shape", [(20, 20), (20, 20, 3)])
@pytest.mark.parametrize("stray", [40, np.inf, np.nan])
def test_a_stray_float_does_not_darken_the_rest(tmp_path, shape, stray):
    values = np.full(shape, 0.5, np.float32)
    values[0, 0] = stray
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb" if len(shape) == 3 else "minisblack")
    assert (read(tmp_path / "a.tif")[1:] == 128).all()


def test_a_dark_16_bit_png_stays_dark(tmp_path):
    Image.fromarray(RAMP.astype(np.uint16) // 8 * 257).save(tmp_path / "a.png")
    assert_looks_like(read(tmp_path / "a.png"), RAMP // 8)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "RGB", "L"])
def test_transparency_is_composited_on_white(tmp_path, mode):
    key = {"P": {"transparency": 0}, "L": {"transparency": 0}, "RGB": {"transparency": (0, 0, 0)}}.get(mode, {})
    Image.new(mode, (4, 4)).save(tmp_path / "a.png", **key)
    assert (read(tmp_path / "a.png") == 255).all()


def test_half_transparency_blends():
    assert_looks_like(read(Image.new("RGBA", (2, 2), (0, 0, 255, 128))), np.full((2, 2, 3), (127, 127, 255)), 1)


@pytest.mark.parametrize("kind", ["GIF", "TIFF", "WEBP", "MPO", "PNG"])
def test_the_first_frame_is_read_by_content_whatever_the_name(tmp_path, kind):
    Image.fromarray(UPRIGHT).save(tmp_path / "a.HEIC", kind, save_all=True, append_images=[picture(1, (64, 48))])
    assert_looks_like(read(tmp_path / "a.HEIC"), UPRIGHT, tolerance=9)


def test_heic_without_its_extra_gives_the_install_line(tmp_path, monkeypatch):
    pillow_heif.from_pillow(picture(0)).save(tmp_path / "a.heic")
    decode._register_heic.cache_clear()
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(UnreadableImage, match=r'pip install ".\[heic\]"'):
        read(tmp_path / "a.heic")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_200_megapixel_photo_is_read_in_little_memory(tmp_path):
    Image.new("L", (16320, 12240), 90).save(tmp_path / "a.jpg")
    script = (
        "import sys; from mirage.media.decode import read_image;"
        "print(read_image(sys.argv[1], min_side=448).getpixel((9, 9))[0]);"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    output = subprocess.check_output([sys.executable, "-W", "error", "-c", script, tmp_path / "a.jpg"])
    tone, peak_kb = map(int, output.split())
    assert tone == 90
    assert peak_kb < 150_000  # decoded whole, the grey values alone take 200 MB


def test_bands_leave_no_seams(monkeypatch):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (101, 77, 3), dtype=np.uint8))
    monkeypatch.setattr(colour, "_BAND_PIXELS", 500)
    assert_looks_like(read(noise, min_side=25), np.asarray(noise.reduce(3)))


@pytest.mark.parametrize("side", [17_000, 60_000])
def test_past_the_pixel_limit_the_header_alone_is_refused(tmp_path, side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))
    with pytest.raises(UnreadableImage, match="limit of 256 megapixels"):
        read(tmp_path / "a.png")


def test_bad_files_give_their_reason_whatever_pillow_was_told(tmp_path, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1234)
    picture(0, (400, 300)).save(tmp_path / "cut.jpg")
    os.truncate(tmp_path / "cut.jpg", 2000)
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "script.jpg").write_text("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n")
    os.mkfifo(tmp_path / "pipe.jpg")
    reasons = {"cut": "truncated", "empty": "empty", "script": "not an image", "pipe": "regular", "gone": "no such"}
    for name, reason in reasons.items():
        with pytest.raises(UnreadableImage, match=reason):
            read(tmp_path / f"{name}.jpg")
    assert (ImageFile.LOAD_TRUNCATED_IMAGES, Image.MAX_IMAGE_PIXELS) == (True, 1234)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    kind=st.sampled_from(["JPEG", "PNG", "WEBP", "GIF", "BMP"]), place=st.floats(0, 0.999), junk=st.binary(max_size=6)
)
def test_damage_gives_a_picture_or_a_reason(tmp_path_factory, kind, place, junk):
    buffer = io.BytesIO()
    picture(0).save(buffer, kind, exif=exif_with({274: 6, 306: "2020:01:02 03:04:05"}))
    content, file = buffer.getvalue(), tmp_path_factory.getbasetemp() / "damaged"
    at = int(place * len(content))
    file.write_bytes(content[:at] + junk + content[at + 3 :])
    try:
        outcome = read_image(file, min_side=8).mode
    except UnreadableImage as error:
        outcome = "reason" if str(error) else ""
    assert outcome in ("RGB", "reason")


def test_a_callers_image_is_neither_changed_nor_loaded(tmp_path):
    picture(0, (800, 600)).save(tmp_path / "a.jpg")
    with Image.open(tmp_path / "a.jpg") as lazy, Image.open(io.BytesIO((tmp_path / "a.jpg").read_bytes())) as streamed:
        assert read(lazy, min_side=50).shape == read(tmp_path / "a.jpg", min_side=50).shape
        read(streamed, min_side=50)
        assert lazy.tile
        assert lazy.size == streamed.size == (800, 600)


def test_a_png_with_long_compressed_metadata_is_read(tmp_path):
    info = PngImagePlugin.PngInfo()
    info.add_itxt("XML:com.adobe.xmp", "<rdf:li/>" * 500_000, zip=True)
    picture(0).save(tmp_path / "a.png", pnginfo=info)
    assert_looks_like(read(tmp_path / "a.png"), np.asarray(picture(0)))


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_without_its_end_marker_is_read_and_one_cut_shorter_is_not(tmp_path, progressive):
    noise = np.random.default_rng(0).integers(0, 256, (96, 128, 3), dtype=np.uint8)
    Image.fromarray(noise).save(file := tmp_path / "a.jpg", progressive=progressive, quality=90)
    content, whole = file.read_bytes(), read_image(file, min_side=64)
    for lost in (1, 2):
        file.write_bytes(content[:-lost])
        assert read_image(file, min_side=64) == whole
    for lost in (40, 500, len(content) // 2):
        file.write_bytes(content[:-lost])
        with pytest.raises(UnreadableImage, match="damaged"):
            read_image(file, min_side=64)

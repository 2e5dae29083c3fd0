"""From any Pillow mode to 8-bit sRGB on white."""

import io
from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

_BAND_PIXELS = 4_000_000
_PEAK_SAMPLES = 100_003
DEEP_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
_GREY_MODES = ("1", "L", "LA", "La", *DEEP_MODES)


def shrink_to_srgb(image: Image.Image, factor: int) -> Image.Image:
    """A new RGB image, ``factor`` times smaller. Works in bands, so a huge image is never copied whole."""
    rows = factor * max(1, _BAND_PIXELS // (image.width * factor))
    boxes = [(0, top, image.width, min(top + rows, image.height)) for top in range(0, image.height, rows)]
    peak = max(peak_of(np.asarray(image.crop(box))) for box in boxes) if image.mode in DEEP_MODES else 255
    result = Image.new("RGB", (-(-image.width // factor), -(-image.height // factor)), "white")
    for box in boxes:
        band = _plain_mode(image.crop(box), peak).reduce(factor)
        alpha = band.getchannel("A") if band.mode in ("LA", "RGBA") else None
        colour = _apply_profile(band.convert(band.mode.removesuffix("A")), image.info.get("icc_profile"))
        result.paste(colour, (0, box[1] // factor), alpha)
    return result


def to_8_bit(values: np.ndarray, peak: float) -> np.ndarray:
    """Scale deep samples. Floats and wide integers do not state their white, so the brightest one suggests it."""
    if values.dtype.kind == "u" and values.dtype.itemsize == 2:
        white = 65535.0
    elif values.dtype.kind == "f" and peak < 16:  # 0 to 1, with room for highlights above white
        white = 1.0
    else:
        white = 255.0 if peak <= 255 else max(65535.0, peak)
    return (np.nan_to_num(values.astype(np.float32)).clip(0, white) * (255 / white)).round().astype(np.uint8)


def peak_of(values: np.ndarray) -> float:
    """The brightest tone, leaving out the stray highlights that would turn the rest black."""
    sample = values.ravel()[:: max(1, values.size // _PEAK_SAMPLES)].astype(np.float32)
    return float(np.quantile(np.nan_to_num(sample, posinf=0, neginf=0), 0.99))


def _plain_mode(band: Image.Image, peak: float) -> Image.Image:
    """Convert to L, LA, RGB, RGBA or CMYK, which can be averaged and colour-managed."""
    if band.mode in DEEP_MODES:
        values = np.asarray(band)
        grey = to_8_bit(values, peak)
        grey[values == band.info.get("transparency")] = 255
        return Image.fromarray(grey)
    if band.mode == "CMYK":
        return band
    base = "L" if band.mode in _GREY_MODES else "RGB"
    return band.convert(base + "A" if band.has_transparency_data else base)


def _apply_profile(image: Image.Image, profile: object) -> Image.Image:
    transform = _transform(profile, image.mode) if isinstance(profile, bytes) else None
    return image.convert("RGB") if transform is None else transform.apply(image)


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    # Viewers ignore a profile that is broken or made for another colour space.
    with suppress(ImageCms.PyCMSError, OSError):
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    return None

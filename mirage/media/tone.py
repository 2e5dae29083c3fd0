"""HDR as an ordinary screen shows it. The transfer functions are those of ITU-R BT.2100."""

import numpy as np

PQ, HLG = 16, 18  # as ITU-T H.273 numbers them, and FFmpeg
_WHITE = 203.0  # nits, of a sheet of paper in an HDR picture
_KNEE = 0.6  # of white. What is brighter is pressed into the range that is left
_LUMA = np.array([0.2627, 0.6780, 0.0593], np.float32)
_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32)


def tone_mapped(signal: np.ndarray, transfer: int, *, wide: bool) -> np.ndarray:
    """From [height, width, RGB] between 0 and 1, to 8-bit sRGB. ``wide`` is for BT.2020's primaries."""
    light = (_from_pq(signal) if transfer == PQ else _from_hlg(signal)) / _WHITE
    light = (light @ _TO_BT709.T if wide else light).clip(min=0)
    peak = light.max(axis=2, keepdims=True).clip(min=_KNEE)  # all three are scaled alike, which keeps the hue
    over = (peak - _KNEE) / (1 - _KNEE)
    light *= (_KNEE + (1 - _KNEE) * over / (1 + over)) / peak
    encoded = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return (255 * encoded).round().astype(np.uint8)


def _from_pq(signal: np.ndarray) -> np.ndarray:
    power = signal ** (1 / 78.84375)
    return 10_000 * ((power - 0.8359375).clip(min=0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)


def _from_hlg(signal: np.ndarray) -> np.ndarray:
    """On the reference display, of 1,000 nits."""
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return 1000 * scene * (scene @ _LUMA)[..., None] ** 0.2

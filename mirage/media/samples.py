"""Real photos that need no download: those that scikit-image ships."""

from importlib.resources import files
from pathlib import Path

_NAMES = (
    "astronaut.png",
    "brick.png",
    "camera.png",
    "chelsea.png",
    "coffee.png",
    "coins.png",
    "grass.png",
    "hubble_deep_field.jpg",
    "motorcycle_left.png",
    "rocket.jpg",
)


def sample_photos() -> list[Path]:
    return [Path(str(files("skimage") / "data" / name)) for name in _NAMES]

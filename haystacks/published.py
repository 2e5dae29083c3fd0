"""Accuracy in percent by N, on the official questions, as the Visual Haystacks paper reports it.

A few points are read off the authors' plots: the detector's and MIRAGE's at N = 100 with one needle, and the
detector's at N = 5 and 10 with several.
"""

_SINGLE_SIZES = (1, 2, 3, 5, 10, 20, 50, 100, 500, 1000, 10_000)
_MULTI_SIZES = (5, 10, 20, 50, 100, 1000)


def _curves(sizes: tuple[int, ...], rows: dict[str, list[float]]) -> dict[str, dict[int, float]]:
    return {model: dict(zip(sizes, row, strict=False)) for model, row in rows.items()}


ACCURACY = {
    "single": _curves(
        _SINGLE_SIZES,
        {
            "Detector oracle": [90.2, 89.6, 88.8, 88.3, 86.9, 85.4, 81.7, 77.4, 74.8, 73.9, 66.2],
            "Gemini 1.5 Pro": [88.4, 82.0, 78.3, 76.0, 71.9, 68.6, 62.8, 57.4],
            "GPT-4o": [82.5, 79.9, 77.5, 73.3, 68.2, 65.4, 59.7, 55.3],
            "MIRAGE-8.3B": [83.2, 77.8, 76.6, 72.8, 70.5, 66.0, 63.6, 62.0, 58.7, 55.7, 51.7],
        },
    ),
    "multi": _curves(
        _MULTI_SIZES,
        {
            "Detector oracle": [83.3, 83.3, 79.6, 73.3, 66.9, 59.6],
            "Gemini 1.5 Pro": [73.3, 72.1, 70.2, 66.7, 67.0],
            "GPT-4o": [68.5, 64.7, 62.0, 58.2, 57.8],
            "MIRAGE-8.3B": [60.0, 60.9, 57.2, 56.5, 56.8, 56.8],
        },
    ),
}

"""Measure finding a moment in a long video, which is made of photos that each show for two seconds.

    python -m eval.moments --coco DIR --work DIR

Each is asked for by one of its captions. The first citation must be within three seconds of it.
"""

from __future__ import annotations

from pathlib import Path

import av
import numpy as np
from PIL import Image

from eval.coco import load_photos, measuring, share
from mirage import MirageModel

RATE, SIZE, SHOWN, WITHIN = 5, (480, 360), 2.0, 3.0


def film(file: Path, background: Path, moments: dict[float, Path], seconds: int) -> None:
    def frame(photo: Path) -> av.VideoFrame:
        return av.VideoFrame.from_image(Image.open(photo).convert("RGB").resize(SIZE)).reformat(format="yuv420p")

    shown = {round(start * RATE) + step: photo for start, photo in moments.items() for step in range(int(SHOWN * RATE))}
    frames = {photo: frame(photo) for photo in (background, *moments.values())}
    with av.open(str(file), "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "ultrafast"}, width=SIZE[0], height=SIZE[1])
        for number in range(seconds * RATE):
            (one := frames[shown.get(number, background)]).pts = number
            container.mux(stream.encode(one))
        container.mux(stream.encode())


def main() -> None:
    parser = measuring(__doc__)
    parser.add_argument("--moments", type=int, default=60, help="one a minute")
    args = parser.parse_args()
    model, rng = MirageModel.from_pretrained(args.model), np.random.default_rng(0)
    photos = load_photos(model, args.coco, args.work, args.part)
    captions, paths = dict(photos.captions), [Path(path or "") for path in photos.index.paths]
    *rows, background = rng.choice(len(paths), args.moments + 1, replace=False).tolist()
    starts = (60 * np.arange(args.moments) + rng.uniform(0, 50, args.moments)).tolist()
    file = args.work / f"moments-{args.part}-{args.moments}.mp4"
    if not file.exists():
        film(file, paths[background], {at: paths[row] for at, row in zip(starts, rows, strict=True)}, 60 * args.moments)
    index = model.index(file, file.with_suffix(".index"))
    cited = np.array([model.search(index, captions[row], k=1)[0].time for row in rows])
    print(f"{len(index)} frames kept. Within {WITHIN:.0f} s: {share(list(abs(cited - starts) <= WITHIN))}")


if __name__ == "__main__":
    main()

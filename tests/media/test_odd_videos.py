"""Videos as a player shows them, and those that are half of a photo."""

import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import av
import numpy as np
import pytest
from PIL import Image
from skimage import data

from mirage.media.folders import list_images
from mirage.media.sources import video
from mirage.media.unreadable import UnreadableImage
from tests.documents import write_video

RED, GREEN, BLUE = (Image.new("RGB", (64, 48), colour) for colour in ("red", "lime", "blue"))
CAT, COFFEE = (Image.fromarray(photo()).resize((128, 96)) for photo in (data.chelsea, data.coffee))
IDENTIFIER = "0A1B2C3D-0000-4000-8000-000000000001"


def colours(found):
    """Of each frame, when it is sought again."""
    drawn = (video.render(replace(part, pixels=None), 32) for part in found)
    return [int(np.asarray(one).mean(axis=(0, 1)).argmax()) for one in drawn]


@pytest.mark.parametrize(("suffix", "codec"), [("mts", "libx264"), ("mpg", "mpeg2video")])
@pytest.mark.parametrize("starts", [(0, 0, 0), (900, 0, 300), (0, 50_000, 30)])
def test_joined_clips_run_on(tmp_path, suffix, codec, starts):
    file = tmp_path / f"a.{suffix}"
    scenes = [[(RED, 4)], [(GREEN, 2), (BLUE, 2)], [(RED, 2)]]
    clips = zip(scenes, starts, strict=True)
    file.write_bytes(b"".join(write_video(file, one, start=at, codec=codec, rate=25).read_bytes() for one, at in clips))
    found = list(video.parts(str(file)))
    assert [part.time for part in found] == pytest.approx([0, 4, 6, 8], abs=1.1)
    assert colours(found) == [0, 1, 2, 0]


@pytest.mark.parametrize("suffix", ["mkv", "mp4", "mts"])
def test_a_video_that_starts_late_is_as_long_as_it_plays(tmp_path, suffix):
    found = list(video.parts(str(write_video(tmp_path / f"a.{suffix}", [(RED, 3), (BLUE, 3)], start=13 * 3600))))
    assert ([part.time for part in found], colours(found)) == ([0, 3], [0, 2])


@pytest.mark.parametrize(("suffix", "marked"), [("mp4", True), ("mkv", True), ("mov", False)])
def test_sound_with_a_cover_is_no_video(tmp_path, suffix, marked):
    with av.open(file := str(tmp_path / f"a.{suffix}"), "w") as container:
        sound, cover = container.add_stream("aac", rate=8000), container.add_stream("mjpeg", width=64, height=48)
        cover.pix_fmt = "yuvj420p"
        if marked:
            cover.disposition = av.stream.Disposition.attached_pic
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 16000), np.float32), format="fltp", layout="mono")
        silence.sample_rate = 8000
        container.mux([*cover.encode(av.VideoFrame.from_image(RED)), *cover.encode()])
        container.mux([*sound.encode(silence), *sound.encode()])
    with pytest.raises(UnreadableImage, match="no video in it"):
        video.check(file)


@pytest.mark.parametrize("transfer", [16, 18])
def test_hdr_looks_like_the_photo_that_it_was_made_from(tmp_path, transfer):
    """By BT.2087's matrix and BT.2100's forward functions, with white at 203 nits."""
    srgb = np.asarray(COFFEE) / 255
    linear = np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    nits = 203 * linear @ np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]).T
    luma = np.array([0.2627, 0.678, 0.0593])
    if transfer == 16:
        power = (nits / 10_000) ** (2610 / 16384)
        signal = ((3424 + 32 * 2413 * power) / (4096 + 32 * 2392 * power)) ** (2523 / 32)
    else:
        scene = nits / 1000 * (nits @ luma / 1000 + 1e-9)[..., None] ** (-1 / 6)
        bright = 0.17883277 * np.log((12 * scene - 0.28466892).clip(min=1e-9)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    y = signal @ luma
    planes = [64 + 876 * y, 512 + 896 * (signal[..., 2] - y) / 1.8814, 512 + 896 * (signal[..., 0] - y) / 1.4746]
    frame = av.VideoFrame(128, 96, "yuv444p10le")
    for plane, values in zip(frame.planes, planes, strict=True):
        plane.update(values.round().astype("<u2").tobytes())
    with av.open(file := str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", rate=1, options={"crf": "1"})
        stream.width, stream.height, stream.pix_fmt = 128, 96, "yuv444p10le"
        context = stream.codec_context
        context.color_trc, context.color_primaries, context.colorspace = transfer, 9, 9
        container.mux([*stream.encode(frame), *stream.encode()])
    (part,) = video.parts(file)
    error = np.abs(np.asarray(part.pixels) - 255 * srgb)
    assert error[srgb.max(axis=2) < 0.75].mean() < 1.5  # highlights are darkened, to leave room for brighter ones
    assert error.mean() < 4


@pytest.mark.parametrize(
    ("photo", "written", "clip", "scene", "identifier", "is_twin"),
    [
        ("IMG_1.JPG", f"Apple iOS\0{IDENTIFIER}", "IMG_1.MOV", (COFFEE, 3), IDENTIFIER, True),
        ("IMG_1.JPG", "", "img_1_HEVC.mov", (CAT, 3), IDENTIFIER, True),
        ("PXL_1.MP.jpg", 'GCamera:MotionPhoto="1"', "PXL_1.mp4", (COFFEE, 2), "", True),
        ("20240101.jpg", "", "20240101.mp4", (CAT.crop((0, 12, 128, 84)), 3), "", True),
        ("IMG_1.JPG", "Apple iOS\0", "IMG_1.MOV", (CAT, 3), IDENTIFIER, False),  # the numbers have come round
        ("IMG_1.JPG", "", "IMG_1.MOV", (COFFEE, 3), IDENTIFIER, False),
        ("party.jpg", "", "party.mp4", (COFFEE, 3), "", False),
        ("party.jpg", "", "party.mp4", (CAT, 20), "", False),  # and its poster
        ("party.jpg", "", "other.mp4", (CAT, 3), "", False),
    ],
)
def test_a_live_photo_is_one_file(tmp_path, photo, written, clip, scene, identifier, is_twin):
    CAT.save(tmp_path / photo, comment=written.encode())
    tags = {"com.apple.quicktime.content.identifier": identifier} if identifier else {}
    write_video(tmp_path / clip, [scene], size=scene[0].size, options={"movflags": "use_metadata_tags"}, **tags)
    expected = {str(tmp_path / name) for name in ([photo] if is_twin else [photo, clip])}
    assert set(list_images(str(tmp_path)).paths) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="only there do data loaders fork")
def test_a_process_can_fork_while_a_thread_that_read_a_video_lives(tmp_path):
    path = write_video(tmp_path / "a.mp4", [(CAT, 2)])
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: [video.render(part, 64) for part in video.parts(str(path))]).result()
        child = multiprocessing.get_context("fork").Process(target=int)
        child.start()
        child.join(60)
        child.kill()
    assert child.exitcode == 0

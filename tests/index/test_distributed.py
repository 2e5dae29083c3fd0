"""On a real local Ray instance with two workers."""

import os
import signal

import pytest
import ray
import torch
from PIL import Image

from mirage.index.distributed import RayEmbedder
from mirage.index.embedding import Encoding
from mirage.index.update import update_index
from mirage.media.inputs import gather
from mirage.retrieval.scoring import Scores
from tests.tiny import picture


@pytest.fixture(scope="module")
def cluster():
    ray.init("local", num_cpus=2, num_gpus=0, include_dashboard=False, object_store_memory=100 * 2**20)
    ray.data.DataContext.get_current().wait_for_min_actors_s = 300  # or one worker could do it all
    yield
    ray.shutdown()


def worker_pids():
    actors = ray._private.state.actors().values()
    return [actor["Pid"] for actor in actors if "_Worker" in actor["ActorClassName"] and actor["State"] == "ALIVE"]


@pytest.mark.parametrize("kill", [False, True], ids=["undisturbed", "a worker is killed"])
def test_two_workers_give_the_index_of_one_process(cluster, model, photos, tmp_path, kill):
    for number in range(100, 260):
        picture(number).save(photos / f"{number}.png")
    exif = Image.Exif()
    exif[306] = "2024:06:30 12:00:00"
    picture(7).save(photos / "\udcff.jpg", exif=exif)
    (photos / "3a.png").write_bytes((photos / "3.png").read_bytes()[:80])
    on_ray, killed = RayEmbedder(model.backbone, None, workers=2, device=None, dtype=None), []

    def embed(jobs):
        for result in on_ray(jobs):
            if kill and not killed:
                pids = worker_pids()
                assert len(pids) == 2
                os.kill(pids[0], signal.SIGKILL)
                killed.append(pids[0])
            yield result

    index, changes = update_index(tmp_path / "ray", gather(photos), Encoding.by(model.backbone, embed))
    expected = model.index(photos, tmp_path / "one")
    assert (index.paths, index.skipped, changes.encoded) == (expected.paths, expected.skipped, 167)
    assert index.filter(since="2024").paths == [photos / "\udcff.jpg"]
    ours, theirs = (Scores(model.pipeline.judges(), one).logits(["cat"]) for one in (index, expected))
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)
    assert bool(killed) == kill

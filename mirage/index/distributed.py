"""Decoding and encoding on Ray Data workers. Hashing and committing stay with the one writer."""

from __future__ import annotations

import json
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import ray
import safetensors.torch
import torch

from mirage.backbones import loading
from mirage.backbones.base import BackboneModule
from mirage.config import MirageConfig
from mirage.errors import LoadError, MirageError
from mirage.index.embedding import Embedded, Embedder, Job
from mirage.media.part import Part
from mirage.runtime.console import plural, printable, say

_CORES_PER_WORKER = 4
# A task's results arrive together, so a task is kept to a few seconds.
_IMAGES_PER_TASK = {"cpu": 4, "cuda": 256}


@dataclass(frozen=True)
class _Recipe:
    """What a worker needs to make the same tokens as this process."""

    config: MirageConfig
    qformer: bytes  # safetensors
    fingerprint: str
    device: str
    dtype: str | None
    threads: int


class RayEmbedder:
    """Stands in for ``Embedder``. Every worker must see the photos at the same paths as this machine."""

    def __init__(
        self,
        backbone: BackboneModule,
        address: str | None,
        *,
        workers: int | None,
        device: str | None,
        dtype: str | None,
    ) -> None:
        self._backbone, self._address, self._workers = backbone, address, workers
        self._device, self._dtype = device, dtype

    def __call__(self, jobs: Iterable[Job]) -> Iterator[Embedded]:
        """One result per job, in any order."""
        rows = [{"position": position, "picture": _named(picture)} for position, picture in jobs]
        if not rows:
            return
        try:
            with nullcontext() if ray.is_initialized() else _session(self._address):
                for batch in self._dataset(rows).iter_batches(batch_size=None, prefetch_batches=0):
                    yield from map(_result, batch["position"], batch["tokens"], batch["digest"], batch["reason"])
        except (ConnectionError, ray.exceptions.RayError) as error:
            cause = str(error).strip().splitlines()[-1]
            raise MirageError(
                f"Ray failed: {cause}\nCheck the address, and that every worker has mirage-rag and the photos. "
                "What was encoded is stored; run again to go on."
            ) from error

    def _dataset(self, rows: list[dict[str, Any]]) -> Any:
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        resources = ray.cluster_resources()
        cores, gpus = int(resources.get("CPU", 1)), 0 if self._device == "cpu" else int(resources.get("GPU", 0))
        device = "cuda" if gpus else "cpu"
        tasks = -(-len(rows) // _IMAGES_PER_TASK[device])
        workers = min(self._workers or gpus or max(1, cores // _CORES_PER_WORKER), tasks, cores)
        threads = min(cores // workers, *(int(node["Resources"].get("CPU") or cores) for node in ray.nodes()))
        say(f"Encoding {plural(len(rows), 'image')} on {plural(workers, 'Ray worker')} ({device}).")
        backbone = self._backbone
        recipe = _Recipe(
            config=backbone.config,
            qformer=safetensors.torch.save(backbone.qformer.state_dict()),
            fingerprint=backbone.fingerprint,
            device=device,
            dtype=self._dtype,
            threads=threads,
        )
        # Ray Data restarts a worker that dies, and runs its tasks again.
        return ray.data.from_items(rows, override_num_blocks=tasks).map_batches(
            _Worker,
            fn_constructor_args=[recipe],
            batch_size=None,
            compute=ray.data.ActorPoolStrategy(size=workers),
            # One core each, whatever the threads: asking for all of them could leave a worker with no node to fit on.
            num_cpus=1,
            num_gpus=1 / -(-workers // gpus) if gpus else 0,
        )


@contextmanager
def _session(address: str | None) -> Iterator[None]:
    """On this machine, Ray's logs and the tokens that it spills go to a private folder, and go with it."""
    short = "/tmp" if sys.platform == "darwin" else None  # whose own is too long for the paths of Ray's sockets
    with TemporaryDirectory(prefix="ray", dir=short, ignore_cleanup_errors=True) as scratch:
        place = {"address": address} if address else {"address": "local", "_temp_dir": scratch}
        try:
            ray.init(**place, include_dashboard=False, logging_level="ERROR", log_to_driver=False)
            yield
        finally:
            ray.shutdown()


class _Worker:
    def __init__(self, recipe: _Recipe) -> None:
        torch.set_num_threads(recipe.threads)
        backbone = loading.for_encoding(
            recipe.config, safetensors.torch.load(recipe.qformer), recipe.device, recipe.dtype
        )
        self._embed = Embedder(backbone)
        if backbone.fingerprint != recipe.fingerprint:
            raise LoadError(
                f"A worker has other weights for {recipe.config.encoder}, or another release of mirage-rag."
            )

    def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, Any]:
        parts = [Part(*json.loads(named)) for named in batch["picture"]]
        results = list(self._embed(zip(batch["position"].tolist(), parts, strict=True)))
        tokens = [b"" if one.values is None else safetensors.torch.save({"tokens": one.values}) for one in results]
        return {
            "position": batch["position"],
            "tokens": np.array(tokens, dtype=object),  # as fixed-width bytes, trailing zeros would be dropped
            "digest": [one.digest or 0 for one in results],
            "reason": [printable(one.reason) for one in results],
        }


def _named(picture: object) -> str:
    """As JSON, whose escapes carry even a file name that is not UTF-8."""
    return json.dumps([picture.path, picture.page, picture.time] if isinstance(picture, Part) else [picture])


def _result(position: int, tokens: bytes, digest: int, reason: str) -> Embedded:
    values = safetensors.torch.load(tokens)["tokens"] if tokens else None
    return Embedded(int(position), values, int(digest) or None, str(reason))

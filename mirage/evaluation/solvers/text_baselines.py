"""The paper's two baselines whose reader sees no image: language only, and caption aggregation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from haystacks import HaystackError
from haystacks.files import read_text
from haystacks.question import INSTRUCTION
from mirage.errors import InputError, MirageError, NotFoundError
from mirage.evaluation.solver import Query, Reply, Solver, attempt
from mirage.evaluation.solvers.photo_cache import PhotoCache
from mirage.evaluation.solvers.pictures import files_of
from mirage.evaluation.solvers.pipeline import Pipeline

# The authors' prompts, to the letter, so that figures can be compared with theirs.
_LANGUAGE_SYSTEM = "You are good at answering questions about images."
_CAPTION_REQUEST = "Please provide detailed and concrete captions of the image"
_CAPTIONS_SYSTEM = (
    "You are a top expert in interpreting image captions and providing precise answers to questions based on the "
    "information they contain."
)
_YES_OR_NO = ". Please assume there must be at least one image satisfies the condition. Answer with 'Yes' or 'No' only."
_CAPTION_TOKENS = 256


class LanguageOnly(Pipeline):
    def prepare(self, files: Sequence[str]) -> None:
        self.reader.prepare([])

    def rewrite(self, query: Query) -> tuple[Query, None]:
        return replace(query, images=(), system=query.system or _LANGUAGE_SYSTEM), None


class Captioned(Pipeline):
    def __init__(self, reader: Solver, captions: Captioner | CaptionTree) -> None:
        super().__init__(reader)
        self._captions = captions

    def prepare(self, files: Sequence[str]) -> None:
        self._captions(files)
        self.reader.prepare([])

    def rewrite(self, query: Query) -> tuple[Query, None]:
        captions = enumerate(self._captions(files_of(query)), start=1)
        listed = "".join(f"\n# Caption ({number})\n{caption}" for number, caption in captions)
        asked = f"{query.question}{_YES_OR_NO}" if query.prompt.startswith(INSTRUCTION) else query.prompt
        prompt = (
            f"Here are the captions for a set of images:{listed}\n\n"
            f"Based on these image captions, please answer the following question: {asked}"
        )
        return replace(query, prompt=prompt, images=(), system=query.system or _CAPTIONS_SYSTEM), None


class Captioner:
    """Captions written by a solver. ``identity`` tells its captions from another's in the cache."""

    def __init__(self, solver: Solver, identity: object, cache_folder: Path) -> None:
        self._solver = solver
        self._cache = PhotoCache(cache_folder, "captions", identity, self._write)

    def __call__(self, files: Sequence[str]) -> list[str]:
        return [caption.decode() for caption in self._cache.get(files)]

    def _write(self, files: list[str]) -> list[bytes]:
        solver, captions = self._solver, []
        queries = [Query(_CAPTION_REQUEST, [file], max_new_tokens=_CAPTION_TOKENS) for file in files]
        for start in range(0, len(queries), solver.batch_size):
            batch = queries[start : start + solver.batch_size]
            results = solver.solve_batch(batch) if len(batch) > 1 else [attempt(solver, batch[0])]
            for query, result in zip(batch, results, strict=True):
                if isinstance(result, Exception):
                    raise MirageError(f"Cannot caption {query.images[0]}: {result}") from result
                captions.append((result.text if isinstance(result, Reply) else result).encode())
        return captions


class CaptionTree:
    """Ready captions, in a folder that mirrors the images' with ``.txt`` for ``.jpg``."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._caption = cache(self._read)

    def __call__(self, files: Sequence[str]) -> list[str]:
        return [self._caption(file) for file in files]

    def _read(self, file: str) -> str:
        parts = Path(file).with_suffix(".txt").parts
        for start in range(1, len(parts)):  # the longest end of the image's path that the tree has
            if (path := self._folder.joinpath(*parts[start:])).is_file():
                try:
                    return read_text(path).replace("\r\n", "\n").strip()
                except HaystackError as error:
                    raise InputError(str(error)) from error
        raise NotFoundError(f"{self._folder} has no caption for {file}. It should be in {Path(*parts[-2:])} there.")

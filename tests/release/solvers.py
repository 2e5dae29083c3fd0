"""A user's own solvers, for ``--solver FILE.py:CLASS``."""

import zlib
from pathlib import Path

from mirage.evaluation import ContextOverflow, Query, Reply, Solver


class Arbitrary(Solver):
    """Replies by a checksum of the question, and holds at most ``most`` images."""

    def __init__(self, most=100):
        self.most = most

    def solve(self, query):
        if len(query.images) > self.most:
            raise ContextOverflow("Too many images.")
        draw, choices = zlib.crc32((query.question or query.prompt).encode()), query.choices or ["Yes", "No", "yes no"]
        text = str(choices[draw % len(choices)])
        return Reply(text, confidence=0.75, retrieved=[0]) if query.images else text


class Oracle(Solver):
    oracle = True

    def __init__(self, model, device):
        assert (model, device) == ("mine", "cpu")

    def prepare(self, files):
        self.files = set(files)

    def solve_batch(self, queries):
        assert 1 <= len(queries) <= 2
        for query in queries:
            assert isinstance(query, Query)
            assert all(image in self.files and Path(image).is_file() for image in query.images)
            assert query.hints["kind"] == "single"
            assert query.hints["anchor"] in query.prompt
            assert query.hints["target"] in query.prompt
        return ["Yes"] * len(queries)

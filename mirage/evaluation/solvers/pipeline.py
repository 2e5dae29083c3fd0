"""What the baselines share: each rewrites a query, and hands it to another solver."""

from collections.abc import Sequence

from mirage.evaluation.solver import Query, Reply, Solver


class Pipeline(Solver):
    def __init__(self, reader: Solver) -> None:
        self.reader = reader
        self.batch_size, self.oracle = reader.batch_size, reader.oracle

    def rewrite(self, query: Query) -> tuple[Query, list[int] | None]:
        """What the reader is asked and, if images were picked for it, their positions."""
        raise NotImplementedError

    def solve(self, query: Query) -> Reply:
        asked, retrieved = self.rewrite(query)
        return _citing(self.reader.solve(asked), retrieved)

    def solve_batch(self, queries: Sequence[Query]) -> Sequence[Reply | str | Exception]:
        asked, retrieved = zip(*map(self.rewrite, queries), strict=True)
        return [
            result if isinstance(result, Exception) else _citing(result, positions)
            for result, positions in zip(self.reader.solve_batch(asked), retrieved, strict=True)
        ]


def _citing(result: Reply | str, retrieved: list[int] | None) -> Reply:
    """The reader's own positions are among the images that it was shown, so they are replaced."""
    reply = result if isinstance(result, Reply) else Reply(result)
    return Reply(reply.text, reply.confidence, retrieved, reply.details)

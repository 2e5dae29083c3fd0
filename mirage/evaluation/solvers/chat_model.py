"""A chat model as a solver, through the reader that ``vlm=`` also uses."""

from collections.abc import Sequence
from dataclasses import fields

from mirage.evaluation.solver import Query, Reply, Solver
from mirage.readers.chat import Chat, ChatReader, Completion


class ChatSolver(Solver):
    def __init__(self, reader: ChatReader, batch_size: int = 1) -> None:
        self.reader, self.batch_size = reader, batch_size

    def solve(self, query: Query) -> Reply:
        return _reply(self.reader.complete(_chat(query)))

    def solve_batch(self, queries: Sequence[Query]) -> Sequence[Reply | Exception]:
        results = self.reader.complete_all([_chat(query) for query in queries])
        return [result if isinstance(result, Exception) else _reply(result) for result in results]


def _chat(query: Query) -> Chat:
    return Chat(**{field.name: getattr(query, field.name) for field in fields(Chat)})


def _reply(completion: Completion) -> Reply:
    return Reply(completion.text, details=completion.details)

"""One question about one sequence."""

from dataclasses import dataclass, field
from typing import Any

from mmred_env.pictures import Frames
from mmred_env.questions import parse_question
from mmred_env.tasks import TASKS, Answer, Task
from mmred_env.world import States, step_record


@dataclass(frozen=True)
class Sample:
    qid: str
    qtype: str
    question: str
    answer: Answer  # an int where the task's atype is "number"
    states: States = field(repr=False)
    wording: int  # 1, 2 or 3: see mmred_env.tasks

    @property
    def task(self) -> Task:
        return TASKS[self.qtype]

    @property
    def atype(self) -> str:
        return self.task.atype

    @property
    def seq_len(self) -> int:
        return len(self.states)

    @property
    def params(self) -> dict[str, Any]:
        """Those of ``person``, ``other_person``, ``room``, ``other_room``, ``step`` and ``most`` that the task has."""
        return parse_question(self.question)[1]

    def as_text(self, question_first: bool = False) -> str:
        """A line for each step, then the question, exactly as in the published data."""
        lines = [str(step_record(state, step)) for step, state in enumerate(self.states, 1)]
        return "\n".join([self.question, *lines] if question_first else [*lines, self.question])

    def frames(self) -> Frames:
        """A PIL image for each step, drawn on demand."""
        return Frames(self.states)

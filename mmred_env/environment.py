"""MMReD as a Gymnasium environment."""

from collections.abc import Iterable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from mmred_env.errors import MMReDError, check_count
from mmred_env.generation import check_split, generate
from mmred_env.pictures import SIZE, render
from mmred_env.questions import select_tasks
from mmred_env.sample import Sample
from mmred_env.tasks import Answer
from mmred_env.text_space import TextSpace
from mmred_env.world import NOBODY, PEOPLE, ROOMS, step_record

Observation = dict[str, Any]
_PER_TASK = 200


class MMReDEnv(gymnasium.Env[Observation, Any]):
    """Watch a sequence a step at a time, then answer one question about it.

    An observation holds ``frame``, the current step, and ``question``, which is empty until the last step. An action is
    a position in ``answers``. Until the question is shown, any action moves on a step. The action after that is the
    answer: it earns 1 if right and 0 if not, and ends the episode.

    Args:
        length, tasks, split: what to generate, 200 balanced questions for each task.
        samples: questions to use instead, such as ``published_test_set()``. ``reset(options={"index": i})`` picks one.
        observation: ``"image"`` or ``"text"``.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 2}  # noqa: RUF012 (Gymnasium's convention)

    def __init__(
        self,
        length: int = 8,
        tasks: Iterable[str] | None = None,
        split: str = "train",
        samples: Sequence[Sample] | None = None,
        observation: str = "image",
        render_mode: str | None = None,
    ) -> None:
        check_count("length", length)
        check_split(split)
        if observation not in ("image", "text"):
            raise MMReDError(f"observation must be 'image' or 'text', not {observation!r}.")
        if render_mode not in (None, "rgb_array"):
            raise MMReDError(f"render_mode must be 'rgb_array' or None, not {render_mode!r}.")
        if samples is not None and not samples:
            raise MMReDError("samples is empty. Leave it out to have questions generated.")
        if samples is not None and tasks is not None:
            raise MMReDError("tasks chooses what is generated. With samples, give only those of the tasks wanted.")
        self._length = max(sample.seq_len for sample in samples) if samples else length
        self._qtypes = [task.qtype for task in select_tasks(tasks)]
        self._split, self._samples, self._as_text = split, samples, observation == "text"
        self._generated: dict[str, list[Sample]] = {}
        self._sample: Sample | None = None
        self._step, self._answered = 0, False
        self.render_mode = render_mode
        self.answers: tuple[Answer, ...] = (*ROOMS, *PEOPLE, NOBODY, *range(max(self._length, len(ROOMS)) + 1))
        self.action_space = spaces.Discrete(len(self.answers))
        frame = TextSpace() if self._as_text else spaces.Box(0, 255, (SIZE, SIZE, 3), np.uint8)
        self.observation_space = spaces.Dict({"frame": frame, "question": TextSpace()})

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        pool = self._samples or self._pool(self._qtypes[self.np_random.integers(len(self._qtypes))])
        index = (options or {}).get("index")
        if index is not None and index not in range(len(self._samples or ())):
            raise MMReDError(f"index picks one of the {len(self._samples or ())} samples given, from 0, not {index!r}.")
        self._sample = pool[int(self.np_random.integers(len(pool)) if index is None else index)]
        self._step, self._answered = 1, False
        return self._observe(self._sample), {"step": 1}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        sample = self._sample
        if sample is None or self._answered:
            raise gymnasium.error.ResetNeeded("There is no episode under way. Call reset().")
        if not self.action_space.contains(action):
            raise MMReDError(f"An action is a position in `answers`, 0 to {len(self.answers) - 1}, not {action!r}.")
        if self._step < sample.seq_len:
            self._step += 1
            return self._observe(sample), 0.0, False, False, {"step": self._step}
        self._answered = True
        info = {"step": self._step, "qid": sample.qid, "qtype": sample.qtype, "answer": str(sample.answer)}
        return self._observe(sample), float(self.answers[action] == sample.answer), True, False, info

    def render(self) -> Any:
        if self.render_mode is None or self._sample is None:
            return None
        return np.array(self._sample.frames()[self._step - 1])

    def _pool(self, qtype: str) -> list[Sample]:
        if qtype not in self._generated:
            self._generated[qtype] = generate([self._length], _PER_TASK, tasks=[qtype], split=self._split)
        return self._generated[qtype]

    def _observe(self, sample: Sample) -> Observation:
        state = sample.states[self._step - 1]
        frame = str(step_record(state, self._step)) if self._as_text else np.array(render(state, self._step))
        return {"frame": frame, "question": sample.question if self._step == sample.seq_len else ""}

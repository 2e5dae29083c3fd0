"""MMReD (Kurkin et al.): questions about a sequence of snapshots of a toy house, where every snapshot may count."""

import gymnasium

from mmred_env.errors import InvalidQuestionError, MMReDError
from mmred_env.generation import constant_guess, generate
from mmred_env.noise import add_noise
from mmred_env.pictures import render
from mmred_env.prompts import examples, prompt
from mmred_env.published import published_test_set
from mmred_env.questions import solve
from mmred_env.reading import load
from mmred_env.sample import Sample
from mmred_env.scoring import parse_answer
from mmred_env.tasks import TASKS
from mmred_env.world import NOBODY, PEOPLE, ROOMS, State
from mmred_env.writing import save, save_frames, save_gif

__all__ = [
    "NOBODY",
    "PEOPLE",
    "ROOMS",
    "TASKS",
    "InvalidQuestionError",
    "MMReDError",
    "Sample",
    "State",
    "add_noise",
    "constant_guess",
    "examples",
    "generate",
    "load",
    "parse_answer",
    "prompt",
    "published_test_set",
    "render",
    "save",
    "save_frames",
    "save_gif",
    "solve",
]

gymnasium.register("MMReD-v0", entry_point="mmred_env.environment:MMReDEnv")

"""MMReD (Kurkin et al.): questions about a sequence of snapshots of a toy house, where every snapshot may count."""

from mmred_env.errors import InvalidQuestionError, MMReDError
from mmred_env.generation import constant_guess, generate
from mmred_env.pictures import render
from mmred_env.published import published_test_set
from mmred_env.questions import solve
from mmred_env.reading import load
from mmred_env.sample import Sample
from mmred_env.tasks import TASKS
from mmred_env.world import NOBODY, PEOPLE, ROOMS, State

__all__ = [
    "NOBODY",
    "PEOPLE",
    "ROOMS",
    "TASKS",
    "InvalidQuestionError",
    "MMReDError",
    "Sample",
    "State",
    "constant_guess",
    "generate",
    "load",
    "published_test_set",
    "render",
    "solve",
]

import ast

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import mmred_env
from mmred_env.environment import MMReDEnv


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("observation", ["image", "text"])
def test_passes_gymnasiums_checker(observation):
    check_env(gymnasium.make("MMReD-v0", length=3, tasks=["first_app", "who_spend"], observation=observation).unwrapped)


@pytest.mark.parametrize(("mistake", "expected"), [(0, 1), (1, 0)])
def test_only_the_right_answer_to_what_was_seen_is_rewarded(mistake, expected):
    samples = mmred_env.published_test_set([1, 8])[::50]
    env = gymnasium.make("MMReD-v0", samples=samples, observation="text")
    for index, sample in enumerate(samples):
        seen = [env.reset(options={"index": index})[0]]
        while not seen[-1]["question"]:
            observation, reward, ended, _, info = env.step(0)
            assert (reward, ended, set(info)) == (0, False, {"step"})
            seen.append(observation)
        assert len(seen) == sample.seq_len
        answer = mmred_env.solve([ast.literal_eval(step["frame"]) for step in seen], seen[-1]["question"])
        assert env.step(abs(env.unwrapped.answers.index(answer) - mistake))[1:3] == (expected, True)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_settings_that_would_be_ignored_are_refused():
    samples = mmred_env.published_test_set([1])[:2]
    with pytest.raises(mmred_env.MMReDError, match="tasks chooses"):
        MMReDEnv(samples=samples, tasks=["DC"])
    for given, index in [(samples, 2), (samples, -1), (None, 0)]:
        with pytest.raises(mmred_env.MMReDError, match="index picks"):
            MMReDEnv(2, None if given else ["first_app"], samples=given).reset(options={"index": index})


@pytest.mark.parametrize("observation", ["text", "image"])
def test_processes_see_what_one_process_does(observation):
    seen = []
    for mode in ("sync", "async"):
        envs = gymnasium.make_vec("MMReD-v0", 2, mode, length=2, tasks=["first_app"], observation=observation)
        seen.append([envs.reset(seed=0)[0], envs.step([0, 0])[0]])
        envs.close()
    assert data_equivalence(*seen)
    assert all(seen[1][1]["question"])

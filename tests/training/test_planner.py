from collections import Counter
from pathlib import Path
from random import Random

import lightning
import pytest
import torch
import yaml

from mirage import MirageError
from mirage.query.config import NO_PLAN, UNPLANNED, Tag
from mirage.query.planner import Planner
from mirage.query.words import MAX_WORDS
from mirage.training.planner.data import PlannerData
from mirage.training.planner.examples import Examples
from mirage.training.planner.forms import FORMS
from mirage.training.planner.labelling import GRAMMAR
from mirage.training.planner.module import PlannerTraining
from mirage.training.planner.templates import Templates
from mmred_env import TASKS
from tests.tiny_planner import save_text_encoder


@pytest.fixture(scope="module")
def wordnet(tmp_path_factory):
    """A few entries in WordNet's layout."""
    folder = tmp_path_factory.mktemp("wordnet")
    files = {
        "data.noun": '  1 licence\n01 05 n 02 goose 0 Canada_goose 0 000 | a bird; "the goose flew over the barn"\n'
        "02 06 n 02 picture_frame 0 dairy 0 000 | things\n03 09 n 01 diary 0 000 | notes\n",
        "data.verb": "01 38 v 01 waddle 0 000 | walk\n",
        "data.adj": "01 00 a 01 plump 0 000 | round\n",
        "index.noun": "diary n 1\n",
        "noun.exc": "geese goose\n",
        "cntlist.rev": "goose%1:05:00:: 1 3\nwaddle%2:38:00:: 1 1\nplump%3:00:00:: 1 1\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def test_templates_label_roles_and_flags(tmp_path):
    (tmp_path / "rules.txt").write_text(
        "== top\n{seen} is <pet:A> \\( (by|0* near) <pet>+'s bed%0 [date:today]\n# no\n== pet\na [<noun>]\n"
    )
    wording = Templates({"noun": lambda random: "sea cow"}, tmp_path).expand("top", Random(0))
    assert " ".join(word for word, _ in wording.words) == "is a sea cow ( by a sea cow's today"
    assert [role for _, role in wording.words] == [None, None, "A", "A", None, None, None, "F", "F", "date"]
    assert wording.flags == {"seen"}


def test_every_example_can_be_decoded_from_its_labels(wordnet):
    examples, openings = Examples(wordnet, 3000, house=0.2), Counter()
    for example in examples:
        assert len(example.tags) == len(example.words) <= MAX_WORDS
        kinds = [kind for kind, _ in example.plan]
        openings[kinds[0]] += 1
        assert kinds in ([NO_PLAN], [UNPLANNED]) or GRAMMAR.following(kinds) == ()
        for kind, positions in example.plan:
            if kind == "<phrase>":  # exactly one run of one tag
                tag, padded = example.tags[positions[0]], [*example.tags, Tag.NONE]
                assert positions == list(range(positions[0], positions[-1] + 1))
                assert Tag.NONE != tag != padded[positions[-1] + 1]
            elif kind in ("<person>", "<room>"):
                assert [f"<{example.words[at].variable}>" for at in positions] == [kind]
            else:
                assert bool(positions) == (kind == "<number>")
    assert set(openings) == {NO_PLAN, UNPLANNED, *GRAMMAR.following([])}
    assert examples[7] == examples[7] != Examples(wordnet, 8, seed=1, house=0.2)[7]


def test_every_task_has_wordings():
    assert set(TASKS) <= set(FORMS)


def test_a_missing_wordnet_says_how_to_get_it(tmp_path):
    with pytest.raises(MirageError, match="wordnet-base"):
        Examples(tmp_path, 1)


def test_the_recipe_trains_only_our_tensors_and_exports_them(wordnet, tmp_path):
    recipe = yaml.safe_load((Path(__file__).parents[2] / "train/small/planner.yaml").read_text())
    save_text_encoder(tmp_path / "bert")
    shared = {"encoder": str(tmp_path / "bert")}
    small = {"export": tmp_path / "out", "rank": 2, "width": 16, "layers": 1}
    module = PlannerTraining(**recipe["model"]["init_args"] | shared | small)
    few = {"wordnet": wordnet, "questions": 32, "batch_size": 8, "splits": 2, "workers": 0, "coco": None}
    few["image_encoder"] = None
    data = PlannerData(**recipe["data"]["init_args"] | shared | few)
    before = {name: tensor.clone() for name, tensor in module.network.state_dict().items()}
    quiet = {"accelerator": "cpu", "logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    lightning.Trainer(**recipe["trainer"] | quiet).fit(module, datamodule=data)
    after, exported = module.network.state_dict(), Planner.load(tmp_path / "out")
    assert {name for name in after if not torch.equal(before[name], after[name])} == set(module.network.own_tensors())
    torch.testing.assert_close(exported.network.state_dict(), after, atol=1e-3, rtol=1e-3)
    assert [exported.spelling.mend(word) for word in ("goosse", "gesee", "diary")] == ["goose", "geese", "diary"]


def test_a_task_that_is_left_out_comes_in_no_wording(wordnet):
    def plans(**settings):
        examples = Examples(wordnet, 600, house=1, **settings)
        return Counter(" ".join(kind for kind, _ in example.plan) for example in examples)

    steps_in_room = "count person in the room <person> <room>"  # which composed questions ask too
    assert plans()[steps_in_room] > 5
    assert steps_in_room not in plans(leave_out=["steps_in_room"])

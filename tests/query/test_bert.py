"""Our BERT, against transformers'."""

import json
import subprocess
import sys

import pytest
import torch
import transformers

from mirage import MirageError
from mirage.query.bert import Bert
from tests import tiny

SIZES = {"vocab_size": 50, "hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 40}


def saved(folder, kind=transformers.BertModel, **saving):
    torch.manual_seed(0)
    model = kind(transformers.BertConfig(**SIZES)).eval()
    tiny.shaken(model, 1)
    model.save_pretrained(folder, **saving)
    return model.base_model


@pytest.mark.parametrize(
    ("kind", "saving"),
    [
        (transformers.BertModel, {}),
        (transformers.BertModel, {"max_shard_size": "20kB"}),
        (transformers.BertForPreTraining, {}),  # whose names have a prefix
    ],
)
def test_padded_texts_are_read_as_by_transformers(tmp_path, kind, saving):
    theirs, ours = saved(tmp_path, kind, **saving), Bert.load(tmp_path)
    ids, added = torch.randint(50, (3, 7)), torch.randn(3, 7, 24)
    present = torch.arange(7) < torch.tensor([[7], [2], [4]])
    expected = theirs(inputs_embeds=theirs.get_input_embeddings()(ids) + added, attention_mask=present)[0]
    torch.testing.assert_close(ours(ids, present, added)[present], expected[present], atol=1e-4, rtol=0)
    # A training state holds its optimizer's values by position.
    assert [*dict(ours.named_parameters())] == [name for name, _ in theirs.named_parameters() if "pooler" not in name]


def test_another_kind_of_encoder_is_refused(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "roberta", "hidden_act": "gelu"}))
    with pytest.raises(MirageError, match="must be a BERT"):
        Bert.load(tmp_path)


def test_reading_a_question_imports_no_large_library(planner_folder):
    script = (
        "import sys; from mirage.query.planner import Planner; Planner.load(sys.argv[1]).read('Is there a cat?');"
        "print({'transformers', 'sympy', 'torch._dynamo'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script, planner_folder], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "set()"

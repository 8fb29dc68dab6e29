"""examples/encoder, held against transformers. .ci/against_transformers.py does that with the real model."""

import sys

import numpy as np
import pytest
import torch
import transformers
from click.testing import CliRunner

import gpurt
from tests.command import EXAMPLES

sys.path.insert(0, str(EXAMPLES / "encoder"))
from bert import Bert
from embed import main


def embeddings_of(model, sentences):
    """One by one, so that no padding has a part in them."""
    with torch.no_grad():
        means = [model(torch.tensor([ids])).last_hidden_state[0].float().mean(0) for ids in sentences]
    return torch.nn.functional.normalize(torch.stack(means)).numpy()


def test_one_graph_serves_batches_of_a_shape_and_passes_every_check(tmp_path):
    torch.manual_seed(0)
    sizes = {"vocab_size": 20, "hidden_size": 16, "intermediate_size": 24, "max_position_embeddings": 8}
    config = transformers.BertConfig(**sizes, num_hidden_layers=1, num_attention_heads=2)
    model = transformers.BertModel(config).eval().requires_grad_(False)
    for parameter in model.parameters():
        parameter.uniform_(-0.5, 0.5)
    model.save_pretrained(tmp_path)
    with gpurt.open("reference:nvidia", check="all") as rt:
        bert = Bert(rt, tmp_path)
        for batch in ([[1, 2, 3], [4]], [[5, 6], [19, 0, 7, 7, 8, 9, 1, 2]]):
            np.testing.assert_allclose(bert.embed(batch), embeddings_of(model, batch), atol=1e-5)
        assert bert._recorded.cache_info().misses == 1
        with pytest.raises(ValueError, match="1 to 8 tokens"):
            bert.embed([[1] * 9])


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ('{"model_type": "mpnet"}', "model_type 'mpnet'"),
        ('{"hidden_size": "16"}', "hidden_size '16'; it must be an integer"),
        ("{,}", "config.json holds no JSON object"),
    ],
)
def test_another_architecture_or_a_damaged_config_is_refused_by_name(tmp_path, config, complaint):
    (tmp_path / "config.json").write_text(config)
    result = CliRunner().invoke(main, ["--runtime", "reference", "--model", str(tmp_path), "Hello."])
    assert (result.exit_code, complaint in result.stderr) == (2, True)

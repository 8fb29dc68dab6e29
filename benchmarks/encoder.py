"""examples/encoder beside transformers with SDPA, eager: 64 sentences of 16 to 128 tokens.

    python benchmarks/encoder.py [SPEC]

Both sides have random weights in the architecture of all-MiniLM-L6-v2. Each call goes from token ids on the
host to unit vectors on the host. A second batch has 128 tokens in every sentence, and so no padding to skip.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from race import Rival, Row, heading, race, report

import gpurt

sys.path.insert(0, str(Path(__file__).parents[1] / "examples" / "encoder"))
from bert import Bert

ARCHITECTURE = {
    "hidden_size": 384,
    "intermediate_size": 1536,
    "num_hidden_layers": 6,
    "num_attention_heads": 12,
}
SENTENCES, SHORTEST, LONGEST = 64, 16, 128
TOLERANCES = {"float32": 1e-5, "bfloat16": 1e-2}


@torch.inference_mode()
def peer(model: Any, ids: np.ndarray, is_real: np.ndarray) -> np.ndarray:
    tokens, mask = (torch.from_numpy(each).to(model.device) for each in (ids, is_real))
    states = model(tokens, attention_mask=mask).last_hidden_state
    return torch.nn.functional.normalize((states * mask[..., None]).sum(1).float()).cpu().numpy()


def rows(runtime: gpurt.Runtime) -> Iterator[Row]:
    on_gpu, generator = runtime.device.kind == "gpu", np.random.default_rng(0)
    torch.manual_seed(0)
    config = transformers.BertConfig(**ARCHITECTURE, attn_implementation="sdpa")
    model = transformers.BertModel(config, add_pooling_layer=False).eval()
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        encoders = {dtype: Bert(runtime, Path(folder), dtype) for dtype in TOLERANCES}

    ids = generator.integers(config.vocab_size, size=(SENTENCES, LONGEST))
    drawn = np.linspace(SHORTEST, LONGEST, SENTENCES).astype(int)
    for dtype, bert in encoders.items():
        model.to("cuda" if on_gpu else "cpu", getattr(torch, dtype))
        for lengths in (generator.permutation(drawn), np.full(SENTENCES, LONGEST)):
            sentences = [row[:length] for row, length in zip(ids, lengths, strict=True)]
            is_real = np.arange(LONGEST) < lengths[:, None]
            rivals = {
                "gpurt": Rival(lambda _, bert=bert, batch=sentences: bert.embed(batch)),
                "transformers": Rival(lambda _, is_real=is_real: peer(model, ids, is_real)),
            }
            ours, theirs = (rival.call(0) for rival in rivals.values())
            if not (error := np.abs(ours - theirs).max()) < TOLERANCES[dtype]:
                sys.exit(f"in {dtype} the embeddings differ by {error:.2g}")
            seconds = race(rivals, brisk=on_gpu)
            name = f"{dtype}, {lengths.min()} to {LONGEST} tokens"
            detail = f"{seconds['gpurt'] * 1e3:.2f} ms, within {error:.1g}"
            ratio = seconds["transformers"] / seconds["gpurt"]
            yield Row(name, "transformers", runtime.device.spec, ratio, None, detail)


if __name__ == "__main__":
    with gpurt.open(*sys.argv[1:2]) as opened:
        print(heading(opened.device))
        report(rows(opened))

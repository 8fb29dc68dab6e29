"""llama.cpp as a peer: the example's model as a GGUF file in Q4_0, timed by `llama-bench`.

Its build matters: conda-forge's b9222 has no AVX code, and is several times slower than one that has.
"""

import json
import subprocess
from pathlib import Path
from typing import Any

import gguf

_TYPES = gguf.GGMLQuantizationType


def write_q4_0(checkpoint: Any, path: Path) -> None:
    """The same formats as the example's: Q4_0 layers and a Q8_0 table.

    The file is for timing only. It has no tokenizer, and q and k are not put in llama.cpp's order for rope.
    """
    c = checkpoint.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_vocab_size(c.vocabulary)
    writer.add_context_length(c.context)
    writer.add_embedding_length(c.width)
    writer.add_feed_forward_length(c.inner_width)
    writer.add_block_count(c.layers)
    writer.add_head_count(c.heads)
    writer.add_head_count_kv(c.kv_heads)
    writer.add_key_length(c.head_dim)
    writer.add_value_length(c.head_dim)
    writer.add_rope_dimension_count(c.head_dim)
    writer.add_rope_freq_base(c.rope_theta)
    writer.add_layer_norm_rms_eps(c.eps)
    writer.add_tokenizer_model("none")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, c.layers)
    for name, shape in c.shapes().items():
        kind = _TYPES.F32 if len(shape) == 1 else _TYPES.Q4_0 if ".layers." in name else _TYPES.Q8_0
        data = gguf.quantize(checkpoint.tensor(name).astype("f"), kind)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def seconds_a_token(program: str, model: Path, threads: int, depth: int, tokens: int) -> float:
    """One run of `tokens` tokens after `depth` others, on the CPU. The program warms up by itself."""
    options = {
        "-m": model,
        "-t": threads,
        "-d": depth,
        "-n": tokens,
        "-p": 0,
        "-r": 1,
        "-ngl": 0,
        "-o": "json",
    }
    command = [program, *(str(word) for option in options.items() for word in option)]
    (result,) = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return 1 / result["avg_ts"]

"""float16 attention, 32 heads on 8 KV heads of 128, beside torch's SDPA on an NVIDIA GPU.

    python benchmarks/attention.py SPEC ...

torch gets its own layout, [1, heads, tokens, dim], and tries each fused back end. For one token it also
tries the queries of a KV head as tokens of one head. Both sides replay a graph of calls, which rotate through
operands that overflow the caches. Every result is checked first.
"""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np
import torch
from race import Rival, Row, gpurt_graph, heading, race, report, target_for, torch_graph
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

import gpurt
import gpurt_kernels as ops

HEADS, KV_HEADS, DIM = 32, 8, 128
COPIES, CALLS = 8, 24
CHECKED_TOKENS = 37
BACK_ENDS = {
    "flash": SDPBackend.FLASH_ATTENTION,
    "cuDNN": SDPBackend.CUDNN_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
}


def check(name: str, result: np.ndarray, values: dict[str, np.ndarray]) -> None:
    """The last tokens' heads that read the last KV head."""
    last = np.s_[-CHECKED_TOKENS:, -HEADS // KV_HEADS :]
    sample = {"q": values["q"][last], "k": values["k"][:, -1:], "v": values["v"][:, -1:]}
    if wrong := ops.attention.judge(result[last], sample):
        sys.exit(f"attention is wrong on {name}: {wrong}")


def ours(runtime: gpurt.Runtime, values: dict[str, np.ndarray]) -> Rival:
    sets = [[runtime.upload(array) for array in values.values()] for _ in range(COPIES)]
    out = ops.attention(*sets[0])
    check(runtime.device.spec, out.read(), values)
    return gpurt_graph(runtime, lambda n: ops.attention(*sets[n % COPIES], out=out), CALLS)


def theirs(values: dict[str, np.ndarray], sets: list[list[torch.Tensor]]) -> Iterator[tuple[str, Rival]]:
    tokens = len(values["q"])

    def grouped(n: int) -> torch.Tensor:
        # torch aligns its mask to the first key; one token sees all.
        return scaled_dot_product_attention(*sets[n % COPIES], is_causal=tokens > 1, enable_gqa=True)

    def folded(n: int) -> torch.Tensor:
        q, k, v = sets[n % COPIES]
        return scaled_dot_product_attention(q.view(1, KV_HEADS, -1, DIM), k, v)

    for name, back_end in BACK_ENDS.items():
        for form, call in {name: grouped, **({f"{name}, folded": folded} if tokens == 1 else {})}.items():
            with sdpa_kernel(back_end), warnings.catch_warnings(action="ignore"):
                try:
                    result = call(0)
                except RuntimeError:  # This back end has no kernel for such a call.
                    continue
                check(form, result.reshape(HEADS, tokens, DIM).transpose(0, 1).cpu().numpy(), values)
                rival = torch_graph(call, CALLS)
            yield form, rival


def timed(
    runtimes: Sequence[gpurt.Runtime], tokens: int, length: int
) -> tuple[dict[str, float], dict[str, float]]:
    """The seconds a call of each runtime, and of each of torch's ways."""
    cache = gpurt.Random((length, KV_HEADS, DIM), np.float16, -2, 2)
    values = gpurt.Case(q=gpurt.Random((tokens, HEADS, DIM), np.float16, -2, 2), k=cache, v=cache).values()
    tensors = [torch.from_numpy(array).cuda().transpose(0, 1).contiguous()[None] for array in values.values()]
    sets = [[tensor.clone() for tensor in tensors] for _ in range(COPIES)]
    own = {runtime.device.spec: ours(runtime, values) for runtime in runtimes}
    peers = dict(theirs(values, sets))
    seconds = race(own | peers, brisk=True)
    return {name: seconds[name] / CALLS for name in own}, {name: seconds[name] / CALLS for name in peers}


def rows(runtimes: Sequence[gpurt.Runtime]) -> Iterator[Row]:
    one, causal = timed(runtimes, 1, 8192), timed(runtimes, 2048, 2048)
    lines = [
        ("attention, one token over 8,192", one, None, {"cuda": 0.9, "opencl": 0.75}),
        ("attention, causal, 2,048 tokens", causal, "flash", {"cuda": 0.5, "opencl": 0.35}),
        ("attention, causal, 2,048 tokens", causal, None, None),
    ]
    for name, (own, peers), back_end, targets in lines:
        way = back_end or min(peers, key=peers.get)
        for runtime in runtimes:
            spec = runtime.device.spec
            detail = f"{1e6 * own[spec]:.1f} us, and torch's {1e6 * peers[way]:.1f} ({way})"
            target = target_for(runtime, **targets) if targets else None
            yield Row(
                name, f"torch's {back_end or 'fastest'} SDPA", spec, peers[way] / own[spec], target, detail
            )


def main(specs: Sequence[str]) -> None:
    if not torch.cuda.is_available():
        sys.exit("the peer needs an NVIDIA GPU, and a torch that is built for CUDA")
    with ExitStack() as stack:
        runtimes = [stack.enter_context(gpurt.open(spec)) for spec in specs]
        print(heading(runtimes[0].device))
        report(rows(runtimes))


if __name__ == "__main__":
    main(sys.argv[1:] or ["cuda"])

"""Speed on shapes that nobody chose: a seed draws them from published models, and adds some of odd sizes.

    python benchmarks/survey.py cuda opencl:gpu [--seed 7] [--only FAMILY] [--count 24] [--json FILE]
    python benchmarks/survey.py opencl:cpu                     float32 gemm and the layers

Each result is compared with torch's as a whole, and judged by its operation's bound on a sample. A ratio is
our speed over that of torch's fastest way. On a GPU both sides replay a graph of calls, which rotate through
more operands than the cache holds. What the library refuses is counted as not supported.
"""

import argparse
import functools
import json
import math
import multiprocessing
import os
import random
import statistics
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from race import Rival, gpurt_graph, heading, race, torch_graph
from survey_shapes import FAMILIES, LAYERS
from survey_tasks import Task

import gpurt

ROTATED_BYTES, MOST_COPIES, LEAST_CALLS = 128 << 20, 1024, 4
WORST = 3
FINALISTS = 2
"""Of torch's ways, so many are timed in full after a short heat."""
TOLERANCES = {"float32": 1e-4, "float16": 4e-3, "bfloat16": 3e-2}
"""Of the norm of the difference from torch's result, over the norm of that."""
REFUSALS = gpurt.ArgumentError, gpurt.UnsupportedError

_open = functools.cache(gpurt.open)


class Outcome(NamedTuple):
    family: str
    task: str
    odd: bool
    spec: str
    ratio: float | None
    """None if the library refuses the call. `note` then has its words, and otherwise the peer's name."""
    microseconds: float | None
    note: str


def prepare(spec: str, task: Task) -> None:
    """Builds what the task needs, into the disk cache. Nothing runs."""
    rt = _open(spec)
    with suppress(*REFUSALS):
        buffers = {name: rt.empty(shape, task.dtype) for name, shape in task.shapes().items()}
        call = task.ours(rt, buffers)
        with rt.record():
            call()
    rt.trim()


def copies(nbytes: int) -> int:
    return min(math.ceil(ROTATED_BYTES / nbytes), MOST_COPIES)


def rotating(calls: Sequence[Any], rt: gpurt.Runtime | None, on_gpu: bool) -> tuple[Rival, int]:
    """A rival that makes every call in turn, and how many calls that is. `rt` is None for a peer."""
    import torch

    count = len(calls) * math.ceil(LEAST_CALLS / len(calls))

    def call(n: int) -> None:
        calls[n % len(calls)]()

    if not on_gpu:
        return Rival(call, rt.finish if rt else lambda: None), 1
    if rt is None:
        return torch_graph(call, count), count
    # gpurt's own wait sleeps between looks. Where CUDA's sees the work, both sides end by the same one.
    return Rival(gpurt_graph(rt, call, count).call, lambda: (torch.cuda.synchronize(), rt.finish())), count


def measure(family: str, task: Task, runtimes: Sequence[gpurt.Runtime]) -> Iterator[Outcome]:
    import torch

    def outcome(spec: str, ratio: float | None, seconds: float | None, note: str) -> Outcome:
        return Outcome(family, str(task), task.odd, spec, ratio, seconds and 1e6 * seconds, note)

    on_gpu = runtimes[0].device.kind == "gpu"
    device, dtype = "cuda" if on_gpu else "cpu", getattr(torch, task.dtype)
    shapes = task.shapes()
    tensors = {name: torch.randn(shape, dtype=dtype, device=device) for name, shape in shapes.items()}
    tensors["out"].fill_(math.nan)
    values = {
        name: each.cpu().view(torch.uint8).numpy().view(gpurt.element_type(task.dtype).dtype)
        for name, each in tensors.items()
    }
    expected = task.expected(tensors).float().reshape(shapes["out"])

    def check(who: str, result: Any) -> None:
        error = float((result.to(device).float().reshape(expected.shape) - expected).norm() / expected.norm())
        if not error < TOLERANCES[task.dtype]:
            sys.exit(f"{who} is wrong on {task}: it differs from torch by {error:.2g} of the norm")

    own = {}
    for rt in runtimes:
        spec, first = rt.device.spec, {name: rt.upload(array) for name, array in values.items()}
        try:
            result = task.ours(rt, first)().read()
        except REFUSALS as error:
            yield outcome(spec, None, None, str(error))
            continue
        check(spec, torch.from_numpy(result.view(np.uint8)).view(dtype))
        if wrong := task.judge(result, values):
            sys.exit(f"{spec} is wrong on {task}: {wrong}")
        calls = []
        for _ in range(copies(task.nbytes())):
            buffers = {name: rt.empty(shapes[name], task.dtype) for name in shapes.keys() - {"out"}}
            for name, buffer in buffers.items():
                buffer.copy_from(first[name])
            calls.append(task.ours(rt, buffers | {"out": first["out"]}))
        own[spec] = rotating(calls, rt, on_gpu)
    if not own:
        return

    ways = [
        task.peers({name: each if name == "out" else each.clone() for name, each in tensors.items()})
        for _ in range(copies(task.nbytes(peer=True)))
    ]
    peers = {}
    for name in ways[0]:
        # One of torch's back ends may have no kernel for such a call.
        with suppress(RuntimeError), warnings.catch_warnings(action="ignore"):
            if (result := ways[0][name]()) is not None:
                check(name, torch.as_tensor(result))
            peers[name] = rotating([way[name] for way in ways], None, on_gpu)
    if on_gpu and len(peers) > FINALISTS:
        heats = race({name: rival for name, (rival, _) in peers.items()}, calls=2, brisk=True)
        peers = {name: peers[name] for name in sorted(peers, key=heats.get)[:FINALISTS]}
    rivals = own | peers
    times = race({name: rival for name, (rival, _) in rivals.items()}, brisk=on_gpu)
    seconds = {name: times[name] / count for name, (_, count) in rivals.items()}
    best = min(peers, key=seconds.get)
    for spec in own:
        yield outcome(spec, task.peer_share() * seconds[best] / seconds[spec], seconds[spec], best)


def line(outcome: Outcome) -> str:
    if outcome.ratio is None:
        return f"{outcome.spec:10} {outcome.task}: not supported ({outcome.note})"
    figures = f"{outcome.ratio:.2f} of {outcome.note}, {outcome.microseconds:,.1f} us"
    return f"{outcome.spec:10} {outcome.task}: {figures}"


def summary(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """Odd sizes have rows of their own: cuBLAS is slow on them, which would lift the mean."""
    groups: dict[tuple[str, str], list[Outcome]] = {}
    for each in sorted(outcomes, key=lambda each: (list(FAMILIES).index(each.family), each.odd)):
        groups.setdefault((each.family + ", odd sizes" * each.odd, each.spec), []).append(each)
    yield "| family | runtime | timed | not supported | geometric mean | least | worst cases |"
    yield "|---|---|---|---|---|---|---|"
    for (family, spec), group in groups.items():
        timed = sorted((each.ratio, each.task) for each in group if each.ratio is not None)
        figures = " | | "
        if timed:
            worst = "; ".join(f"{task} ({ratio:.2f})" for ratio, task in timed[:WORST])
            mean = statistics.geometric_mean(ratio for ratio, _ in timed)
            figures = f"{mean:.2f} | {timed[0][0]:.2f} | {worst}"
        yield f"| {family} | {spec} | {len(timed)} | {len(group) - len(timed)} | {figures} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "specs", nargs="*", default=["cuda"], metavar="SPEC", help="the runtimes of one device"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=24, help="shapes of each family; every sixth is odd")
    parser.add_argument(
        "--only", action="append", choices=FAMILIES, metavar="FAMILY", help=", ".join(FAMILIES)
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every outcome there")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        runtimes = [stack.enter_context(gpurt.open(spec)) for spec in arguments.specs]
        on_gpu = runtimes[0].device.kind == "gpu"
        families = arguments.only or (FAMILIES if on_gpu else ["gemm-float32", *LAYERS])
        tasks = [
            (family, task)
            for family in families
            for task in FAMILIES[family](random.Random(f"{family} {arguments.seed}"), arguments.count)
        ]
        with multiprocessing.get_context("spawn").Pool(min(os.cpu_count() or 1, 16)) as pool:
            pool.starmap(prepare, [(spec, task) for spec in arguments.specs for _, task in tasks], 1)
        print(f"{heading(runtimes[0].device)}; seed {arguments.seed}")
        outcomes = []
        for family, task in tasks:
            for outcome in measure(family, task, runtimes):
                print(line(outcome), flush=True)
                outcomes.append(outcome)
    print("", *summary(outcomes), sep="\n")
    if arguments.json:
        arguments.json.write_text(json.dumps([each._asdict() for each in outcomes], indent=1))


if __name__ == "__main__":
    main()

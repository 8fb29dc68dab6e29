"""Operations that are wrong on purpose, beside some that are right."""

from pathlib import Path

import numpy as np

import gpurt

X = gpurt.Random(37, low=0.5)


def launch(name, x, out, n=None):
    kernel = x.runtime.build(Path(__file__).with_name("kernels.cl")).kernel(name)
    kernel.launch(gpurt.Grid.covering(x.size, 16), x.size if n is None else n, x, out)
    return out


def twice(name, run=None, **arguments):
    run = run or (lambda x: launch(name, x, x.runtime.empty(x.shape)))
    return gpurt.Op(name, run, lambda x, out=None: 2 * x, [gpurt.Case(**{"x": X} | arguments)])


def right(x):
    return launch("right", x, x.runtime.empty(x.shape))


def overruns_freed_scratch(x):
    launch("one_past_the_end", x, x.runtime.empty(x.shape)).free()
    return right(x)


def trusts_fresh_memory(x):
    x.runtime.zeros(x.shape).free()
    return launch("dropped_edge_tile", x, x.runtime.empty(x.shape))


IN_THE_KERNEL = "right dropped_edge_tile one_past_the_end one_before_the_start all_nan slightly_off"
IN_THE_KERNEL += " changes_its_input assumes_alignment missing_barrier"

OPERATIONS = [
    *map(twice, IN_THE_KERNEL.split()),
    twice("skips_nan", x=np.array([1, np.nan], np.float32)),
    twice("right_in_place", lambda x: launch("right", x, x)),
    twice("right_but_reads_back", lambda x: x.runtime.upload(right(x).read())),
    twice("overruns_freed_scratch", overruns_freed_scratch),
    twice("trusts_fresh_memory", trusts_fresh_memory, x=np.zeros(37, np.float32)),
    twice("wrong_shape", lambda x: right(x).reshape(1, -1)),
    twice("narrow_result", lambda x: x.runtime.upload(right(x).read().astype(np.float16))),
    twice("ignores_out", lambda x, out: right(x), out=X),
    twice("returns_an_array", lambda x: right(x).read()),
    gpurt.Op("has_no_cases", right, lambda x: 2 * x, []),
]

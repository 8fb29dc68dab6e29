import numpy as np
import pytest

import gpurt


def run(body):
    source = f"""#include <gpurt/intrinsics.h>
    kernel void k(global uint4 *x) {{ int i = get_global_id(0); {body} }}"""
    with gpurt.open("reference") as rt:
        x = rt.zeros((4, 4), np.uint32)
        rt.build(source.replace("WAIT", "gpurt_await_earlier_launch()")).kernel("k").launch(
            gpurt.Grid(num_groups=2, local_size=2), x
        )
        return x.read()


@pytest.mark.parametrize(
    "body", ["x[i] = 1; WAIT;", "uint4 old = x[i]; WAIT; x[i] = old;", "if (i < 3) WAIT; x[i] = 1;"]
)
def test_an_access_before_the_wait_races_with_the_earlier_launch(body):
    with pytest.raises(gpurt.KernelFault, match="x while the launch before this one may still run") as raised:
        run(body)
    assert raised.value.kind == "race"


def test_a_prefetch_and_local_memory_may_come_before_the_wait():
    assert run("local int t[2]; t[i % 2] = 1; gpurt_prefetch(x, 4); WAIT; x[i] += t[i % 2];").all()

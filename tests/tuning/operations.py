"""Operations to tune. Their speeds differ many times over, so no verdict hangs on a clock's precision."""

import time
from pathlib import Path

import gpurt
from gpurt import Case, Op, Random, Variant

SOURCE = Path(__file__).with_name("double.cl")
SLOW, FAIR = 1000, 100
FAULTS = {"wrong": 1, "drops_tail": 2, "spoils_input": 3, "overrun": 4, "crash": 5, "hang": 6}


def launch(x, rounds, fault=0, broken=0):
    out = x.runtime.empty(x.shape, x.dtype)
    kernel = x.runtime.build(SOURCE, {"BROKEN": broken}).kernel("twice")
    kernel.launch(gpurt.Grid.covering(x.size, local_size=16), x.size, rounds, fault, x, out)
    return out


def doubling(name, variants, classify=None, *, reads=False, naps=False):
    def run(x, variant=None):
        hints = {"tuned": (name, classify(x))} if classify else {}
        chosen = Variant.choose(variants, x.runtime.device, variant, **hints)
        if reads:
            x.read()
        if naps:
            time.sleep(0.05)
        return launch(x, **{key.lower(): value for key, value in chosen.parameters.items()})

    return Op(
        name,
        run,
        definition=lambda x: 2 * x,
        cases=[Case(x=Random(n)) for n in (0, 32, 37)],
        large_cases=[Case(x=Random(n)) for n in ((2048, 4096) if classify else (2048,))],
        variants=variants,
    )


def faulty(name):
    return Variant(name, parameters={"ROUNDS": 0, "FAULT": FAULTS[name]})


# Only what the released interface had: variants, and a plain `choose`.
minefield = doubling(
    "minefield",
    [
        Variant("slow", parameters={"ROUNDS": SLOW}),
        *map(faulty, FAULTS),
        Variant("unbuildable", parameters={"ROUNDS": 0, "BROKEN": 1}),
        Variant("fair", parameters={"ROUNDS": FAIR}),
    ],
)
sized = doubling(
    "sized",
    [Variant("looped", tunable={"ROUNDS": (SLOW, 4 * SLOW, 0)})],
    lambda x: "large" if x.size > 3000 else "small",
)
settled = doubling("settled", [Variant("looped", tunable={"ROUNDS": (0, SLOW)})])
hopeless = doubling("hopeless", [faulty("wrong"), faulty("drops_tail")])
unasking = Op(
    "unasking",
    lambda x, variant: launch(x, 0),
    lambda x: 2 * x,
    settled.cases,
    variants=[Variant("a"), Variant("b")],
)
reading = doubling("reading", [faulty("wrong"), Variant("fair", parameters={"ROUNDS": FAIR})], reads=True)
# Its first batch has a winner, and the others take long enough to be interrupted.
stuck = doubling("stuck", [Variant("looped", tunable={"ROUNDS": (SLOW, *range(0, 200, 2))})], naps=True)

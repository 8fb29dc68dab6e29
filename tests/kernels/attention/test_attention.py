from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

import gpurt
import gpurt_kernels as ops
from gpurt import Case, Random
from gpurt.tuning.queries import query_of
from gpurt_kernels._attention import choice, launches, variants
from gpurt_reference import ReferenceRuntime
from tests.clc.cuda.building import CARD
from tests.kernels.layers import cases_of, fault, mutated, uploaded


@pytest.fixture
def hopper():
    """The model that can run every variant."""
    with gpurt.open("reference", check="all") as runtime:
        yield runtime


def case_of(tokens, heads, kv_heads, dim, length, dtype=np.float32):
    cache = Random((length, kv_heads, dim), dtype, -2, 2)
    return Case(q=Random((tokens, heads, dim), dtype, -2, 2), k=cache, v=cache)


def test_the_definition_agrees_with_a_worked_example():
    """Two tokens and two KV heads for four heads. The keys' scores are 0, ln 3 and, unseen, anything."""
    q = np.ones((2, 4, 1))
    k = np.array([0, np.log(3), np.nan]).reshape(3, 1, 1).repeat(2, axis=1)
    v = np.array([[4, 40], [8, 80], [np.nan] * 2]).reshape(3, 2, 1)
    result = ops.attention.definition(q, k, v, length=2)
    np.testing.assert_allclose(result[..., 0], [[4, 4, 40, 40], [7, 7, 70, 70]])


@pytest.mark.parametrize("mask", [(3, 1, 1, 9), (4, 2, 9), (2, 1)])
@pytest.mark.parametrize("additive", [False, True])
def test_the_definition_agrees_with_torch_on_lengths_windows_and_masks(mask, additive):
    torch = pytest.importorskip("torch")
    draw = np.random.default_rng(0).normal
    q, (k, v), lengths = draw(size=(3, 2, 4, 8)), draw(size=(2, 3, 9, 2, 8)), np.array([9, 2, 6])
    mask = draw(size=mask) if additive else draw(size=mask) > -0.5
    behind = (lengths[:, None] - [2, 1])[:, None, :, None] - np.arange(9)
    whole = np.where((behind >= 0) & (behind < 4), mask if additive else np.where(mask, 0, -np.inf), -np.inf)
    operands = (torch.from_numpy(each).transpose(1, 2) for each in (q, k, v))
    expected = torch.nn.functional.scaled_dot_product_attention(
        *operands, torch.from_numpy(whole), enable_gqa=True
    )
    result = ops.attention.definition(q, k, v, length=lengths, window=4, mask=mask)
    np.testing.assert_allclose(result, expected.transpose(1, 2), atol=1e-14)


@pytest.mark.parametrize("variant", ["portable", "serial"])
def test_a_row_that_the_mask_hides_may_hold_anything(rt, variant):
    values = case_of(2, 2, 1, 8, 9).values() | {"mask": np.arange(9) != 3}
    values["k"][3] = values["v"][3] = np.nan
    result = ops.attention(**uploaded(rt, values), variant=variant).read()
    assert np.isfinite(result).all()
    assert not ops.attention.judge(result, values)


@pytest.mark.parametrize("variant", ["panels", "matrix"])
def test_a_score_too_large_to_be_scaled_exactly_still_takes_the_whole_share(hopper, variant):
    """Its tile needs no mask, so it takes the way that scales and subtracts in one step."""
    q, k = np.full((1, 1, 8), 60_000, np.float16), np.zeros((128, 1, 8), np.float16)
    k[70], v = 50_001, Random(k.shape, np.float16).generate(np.random.default_rng(0))
    assert np.array_equal(ops.attention(*map(hopper.upload, (q, k, v)), variant=variant)[0], v[70])


@pytest.mark.parametrize("variant", ["panels", "matrix", "matrix_decode"])
def test_a_mask_of_the_lowest_float_shares_evenly_as_in_torch(hopper, variant):
    values = case_of(2, 1, 1, 8, 4, np.float16).values()
    values["mask"] = np.float32([[1, 1, 1, 1], [1, 1, 0, 1]]) * np.finfo(np.float32).min
    result = ops.attention(**uploaded(hopper, values), causal=False, variant=variant).read()
    np.testing.assert_allclose(result, [values["v"].mean(0, float), values["v"][2]], atol=1e-3)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param("gpurt_publish_panels();", "barrier(CLK_LOCAL_MEM_FENCE);", id="queries not published"),
        pytest.param(
            "if (has_keys)\n                barrier(", "if (0) barrier(", id="stage refilled too soon"
        ),
        pytest.param("gpurt_await_tiles(full, 0);", ";", id="keys in flight"),
    ],
)
def test_the_checker_finds_a_fault_in_the_pipeline(hopper, monkeypatch, tmp_path, old, new):
    monkeypatch.setitem(launches._SOURCES, "panels", mutated(launches._SOURCES["panels"], tmp_path, old, new))
    with pytest.raises(gpurt.KernelFault, match="race"):
        fault(hopper, ops.attention, case_of(2, 2, 2, 8, 400, np.float16), variant="panels")


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("head", [1, 2], ids=["in k", "in v"])
@pytest.mark.parametrize("op", [ops.attention, ops.self_attention], ids=repr)
@pytest.mark.parametrize("variant", ["portable", "serial"])
def test_a_later_row_does_not_reach_earlier_queries_or_their_judge(rt, variant, op, head, bad):
    qkv = Random((3, 3, 8)).generate(np.random.default_rng(0))
    qkv[2, head, 5] = bad
    if op is ops.attention:
        values = dict(zip("qkv", np.split(qkv, 3, axis=1), strict=True))
    else:
        values = {"qkv": qkv, **dict.fromkeys(("keys", "values"), np.full((4, 1, 8), 0.1, np.float32))}
    result = op(**uploaded(rt, values), variant=variant).read()
    assert np.isfinite(result[:2]).all()
    assert op.judge(result, values) is None
    for wrong in (result[1, 0, 5] + 1e-3, bad):
        result[1, 0, 5] = wrong
        assert op.judge(result, values).index == (1, 0, 5)


@pytest.mark.parametrize("variant", ["matrix", "matrix_decode", "decode", "prompt"])
@pytest.mark.parametrize("profile", ["nvidia", "default"])
def test_keys_may_span_several_tiles_whole_or_in_parts(variant, profile):
    """The first profile has the compute units for a part a tile, and the second does not."""
    with gpurt.open(f"reference:{profile}") as runtime:
        assert not fault(runtime, ops.attention, case_of(3, 3, 3, 8, 258, np.float16), variant=variant)


def test_narrow_heads_may_have_their_keys_cut_into_parts():
    with gpurt.open("reference:nvidia") as runtime:
        assert not fault(runtime, ops.attention, case_of(33, 1, 1, 40, 140, np.float32), variant="narrow")


@pytest.mark.parametrize(
    ("tokens", "dim", "length", "dtype", "chosen"),
    [
        (1, 8, 9, np.float32, "short"),
        (1, 12, 9, np.float32, "decode"),
        (1, 128, 600, np.float16, "matrix_decode"),
        (1, 128, 600, np.float32, "decode"),
        (9, 8, 9, np.float16, "matrix"),
        (9, 8, 9, np.float32, "prompt"),
        (64, 64, 64, np.float32, "prompt"),
        (4224, 64, 4224, np.float32, "narrow"),
        (4224, 72, 4224, np.float32, "prompt"),
        (9, 136, 9, "bfloat16", "matrix"),
        (1, 264, 9, np.float16, "portable"),
    ],
)
def test_a_gpu_gets_the_variant_for_the_call(rt, monkeypatch, tokens, dim, length, dtype, chosen):
    launched = []
    monkeypatch.setattr(launches, "run", lambda _, variant: launched.append(variant.name))
    ops.attention(**uploaded(rt, case_of(tokens, 2, 1, dim, length, dtype).values()))
    assert launched == [chosen]


@pytest.mark.parametrize(
    ("batch", "tokens", "dim", "length", "setting", "parts"),
    [
        (1, 1, 128, 1000, "matrix_decode:SUB_GROUPS=8,GROUPS_A_UNIT=1", 16),
        (36, 1, 64, 8192, "matrix_decode:SUB_GROUPS=4,GROUPS_A_UNIT=2", 2),
        (32, 1, 128, 2048, "panels:CREWS=1,TILE=64,STAGES=3", 1),
        (34, 1, 128, 2048, "panels:CREWS=1,TILE=64,STAGES=3", 3),
        (1, 16, 128, 8192, "panels:CREWS=1,TILE=64,STAGES=3", 16),
        (1, 128, 128, 128, "panels:CREWS=1,TILE=64,STAGES=3", 1),
        (1, 4096, 128, 4096, "panels:CREWS=2,TILE=128,STAGES=3", 1),
        (1, 4096, 256, 4096, "panels:CREWS=2,TILE=64,STAGES=2", 1),
    ],
)
def test_hopper_is_filled_without_tuning(monkeypatch, batch, tokens, dim, length, setting, parts):
    launched = []
    monkeypatch.setattr(
        launches, "run", lambda call, each: launched.append((each.label, choice.parts(each, call)))
    )
    with ReferenceRuntime(CARD) as card:
        q, cache = (card.empty((batch, *sizes, dim), np.float16) for sizes in ((tokens, 32), (length, 8)))
        ops.attention(q, cache, cache)
    assert launched == [(setting, parts)]


@pytest.mark.parametrize(("tokens", "shape_class"), [(1024, "prompt"), (2048, "long prompt")])
def test_long_prompts_are_tuned_apart(rt, tokens, shape_class):
    q, cache = (rt.empty((tokens, heads, 8), np.float16) for heads in (32, 8))
    asked = query_of(ops.attention, {"q": q, "k": cache, "v": cache})
    assert asked.tuned == ("attention", f"float16 {shape_class}")


@pytest.mark.parametrize("variant", [each.name for each in variants.VARIANTS if each is not variants.PANELS])
def test_a_long_prompt_needs_no_memory_but_its_result(rt, variant):
    q, k = rt.empty((8192, 4, 8), np.float16), rt.empty((8192, 2, 8), np.float16)
    before = rt.stats.bytes_in_use
    with rt.record() as graph:  # A graph keeps every buffer made for it.
        ops.attention(q, k, k, variant=variant)
    assert rt.stats.bytes_in_use - before == q.nbytes
    del graph


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param("top = new_top;", "top = new_top; sums = TO_HALF(sums);", id="values in half"),
        pytest.param("sum8(products)", "sum8(TO_HALF(products))", id="scores in half"),
        pytest.param("key < keys.y;", "key < keys.y - (keys.y > 60);", id="dropped key"),
        pytest.param("keys_seen(head, row)", "(int2)(keys_seen(head, row).x, head.length)", id="not causal"),
        pytest.param("key = keys.x;", "key = max(keys.x - 1, 0);", id="wider window"),
        pytest.param("mask, mask_row, key", "mask, 0, key", id="one row of the mask"),
    ],
)
def test_the_cases_reject_a_mutant(rt, monkeypatch, tmp_path, old, new, dtype):
    monkeypatch.setitem(
        launches._SOURCES, "portable", mutated(launches._SOURCES["portable"], tmp_path, old, new)
    )
    assert any(fault(rt, ops.attention, case, variant="portable") for case in cases_of(ops.attention, dtype))


@pytest.mark.parametrize(
    ("q", "k", "options", "complaint"),
    [
        ((2, 8), (4, 2, 8), {}, r"q must be \[tokens, heads, dim\]"),
        ((2, 2, 4), (4, 2, 8), {}, r"q must be \[tokens, heads, dim\]"),
        ((2, 3, 8), (4, 2, 8), {}, "3 heads, which must be a multiple of k's 2"),
        ((2, 3, 8), (4, 0, 8), {}, "multiple of k's 0"),
        ((2, 2, 8), (4, 2, 8), {"length": 5}, "from 0 to the 4 rows"),
        ((2, 2, 8), (4, 2, 8), {"length": -1}, "from 0 to the 4 rows"),
        ((2, 2, 8), (4, 2, 8), {"length": 1}, "2 causal queries"),
        ((2, 2, 8), (4, 2, 8), {"scale": "1"}, "must be a number"),
        ((1, 2, 2, 8), (4, 2, 8), {}, "all or none may have a leading batch axis"),
        ((3, 2, 2, 8), (2, 4, 2, 8), {}, "queries for 3 sequences, but keys for 2"),
        ((3, 2, 2, 8), (3, 4, 2, 8), {"length": np.int32([4, 4])}, r"\[3\] with one for each sequence"),
        ((2, 2, 8), (4, 2, 8), {"length": np.int32([4, 4])}, "must hold one int32 or int64$"),
        ((2, 2, 8), (4, 2, 8), {"window": 0}, "at least 1"),
        ((2, 2, 8), (4, 2, 8), {"window": 1.5}, "must be an integer"),
        ((2, 2, 8), (4, 2, 8), {"window": 2, "causal": False}, "needs causal=True"),
        ((2, 2, 8), (4, 2, 8), {"mask": np.ones((2, 3), bool)}, r"broadcast to .* \(1, 2, 2, 4\)"),
        ((2, 2, 8), (4, 2, 8), {"mask": np.ones((2, 4), np.int32)}, "mask holds int32"),
    ],
)
def test_bad_arguments_are_refused(rt, q, k, options, complaint):
    with pytest.raises(gpurt.ArgumentError, match=complaint):
        ops.attention(rt.zeros(q), rt.zeros(k), rt.zeros(k), **uploaded(rt, options))


def test_out_may_not_be_q(rt):
    q, k = rt.zeros((2, 2, 8)), rt.zeros((2, 2, 8))
    with pytest.raises(gpurt.ArgumentError, match="out overlaps q"):
        ops.attention(q, k, k, out=q)


@pytest.mark.parametrize("variant", [variant.name for variant in ops.attention.variants])
def test_a_key_that_scores_minus_infinity_gets_no_weight(hopper, variant):
    values = case_of(1, 2, 1, 8, 5, np.float16).values()
    values["q"], values["k"] = abs(values["q"]), values["k"].copy()
    values["k"][2, 0, 0] = -np.inf
    result = ops.attention(**uploaded(hopper, values), variant=variant).read()
    assert not ops.attention.judge(result, values)
    assert ops.attention.judge(result + np.float16(0.01), values)


@pytest.mark.parametrize(("simulated", "rows"), [(False, 1), (True, 16)])
def test_a_real_gpu_gives_the_variant_for_cpus_private_memory_for_one_row(simulated, rows):
    with ReferenceRuntime(replace(CARD, simulated=simulated), check=False) as rt:
        q = rt.zeros((2, 1, 8), np.float32)
        with mock.patch.object(launches, "build", wraps=launches.build) as build:
            ops.attention(q, q, q, variant="serial")
    assert build.call_args.args[2]["ROWS"] == rows

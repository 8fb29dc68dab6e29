import numpy as np
import pytest

import gpurt
import gpurt_kernels as ops
from gpurt import Case, Random
from gpurt_kernels._attention import cached, launches
from tests.kernels.layers import fault, mutated, uploaded


def values_of(tokens, dim, dtype=np.float32, capacity=6):
    """Four heads on two KV heads."""
    cache = Random((capacity, 2, dim), dtype)
    return Case(qkv=Random((tokens, 8, dim)), keys=cache, values=cache).values()


@pytest.mark.parametrize("variant", [variant.name for variant in ops.self_attention.variants])
@pytest.mark.parametrize(("tokens", "position"), [(1, 3), (1, -1), (1, 6), (3, -1), (3, 4)])
def test_it_is_rope_then_write_rows_then_attention(rt, variant, tokens, position):
    values = values_of(tokens, 16)
    fused, apart = uploaded(rt, values), uploaded(rt, values)
    result = ops.self_attention(**fused, position=rt.upload(np.int32([position])), variant=variant)

    q, k, v = map(rt.upload, np.split(values["qkv"], [4, 6], axis=1))
    keys = ops.write_rows(apart["keys"], ops.rope(k, position), position).read()
    stored = ops.write_rows(apart["values"], v, position).read()
    np.testing.assert_array_equal(fused["keys"].read(), keys)
    np.testing.assert_array_equal(fused["values"].read(), stored)
    last = {"q": ops.rope(q, position).read(), "k": keys, "v": stored, "length": position + tokens}
    assert not ops.attention.judge(result.read(), last)


@pytest.mark.parametrize("variant", [variant.name for variant in ops.self_attention.variants])
@pytest.mark.parametrize("tokens", [1, 2])
@pytest.mark.parametrize("theta", [100, None])
def test_each_sequence_of_a_batch_is_a_call_of_its_own(rt, variant, tokens, theta):
    cache, positions = Random((2, 6, 2, 16)), np.array([4, 1])
    values = Case(qkv=Random((2, tokens, 8, 16)), keys=cache, values=cache).values()
    together, apart, options = (
        uploaded(rt, values),
        uploaded(rt, values),
        {"theta": theta, "variant": variant},
    )
    result = ops.self_attention(**together, position=rt.upload(positions), **options)
    for index, position in enumerate(positions):
        own = ops.self_attention(*(each[index] for each in apart.values()), position, **options)
        assert np.array_equal(result[index], own)
    assert all(np.array_equal(together[name], apart[name]) for name in apart)
    assert np.array_equal(together["keys"][1, 1], values["qkv"][1, 0, 4:6]) == (theta is None)


@pytest.mark.parametrize("profile", ["nvidia", "amd"])
def test_a_token_takes_one_launch_on_a_gpu_however_many_rounds_its_keys_need(profile):
    values = {**values_of(1, 64, np.float16, capacity=300), "position": np.int32([290])}
    with gpurt.open(f"reference:{profile}") as runtime:
        result = ops.self_attention(**uploaded(runtime, values))
        assert runtime.stats.launches == 1
        assert not ops.self_attention.judge(result.read(), values)


def test_tensor_cores_turn_and_store_a_token_themselves():
    values = {**values_of(1, 128, np.float16, capacity=600), "position": 590}
    values["qkv"] = values["qkv"].astype(np.float16)
    with gpurt.open("reference:nvidia") as runtime:
        result = ops.self_attention(**uploaded(runtime, values))
        assert (runtime.stats.builds, runtime.stats.launches) == (1, 2)  # The second merges the parts.
        assert not ops.self_attention.judge(result.read(), values)


def test_one_replayed_launch_decodes_what_a_prompt_does(driver):
    values = values_of(3, 16, np.float16)
    prompt, tokens = uploaded(driver, values), uploaded(driver, {**values, "qkv": values["qkv"][:1]})
    position = driver.zeros(1, np.int32)
    with driver.record() as step:
        out = ops.self_attention(**tokens, position=position)

    results, before = [], driver.stats.launches
    for token in range(3):
        tokens["qkv"].write(values["qkv"][token : token + 1])
        position.write([token])
        step.replay()
        results.append(out.read())
    assert driver.stats.launches - before == 3
    assert not ops.self_attention.judge(np.concatenate(results), values)
    ops.self_attention(**prompt)
    for cache in ("keys", "values"):
        np.testing.assert_allclose(tokens[cache].read(), prompt[cache].read(), rtol=2**-10)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param("turn_of(POSITION(head),", "turn_of(POSITION(head) + 1,", id="wrong position"),
        pytest.param("new_value[i] :", "TO_HALF(new_value[i]) :", id="new value in half"),
        pytest.param("new_key[i] :", "TO_HALF(new_key[i]) :", id="new key in half"),
    ],
)
def test_the_cases_reject_a_mutant(rt, monkeypatch, tmp_path, old, new):
    monkeypatch.setitem(launches._SOURCES, "serial", mutated(launches._SOURCES["serial"], tmp_path, old, new))
    assert any(fault(rt, ops.self_attention, case, variant="serial") for case in ops.self_attention.cases)


def test_the_cases_reject_values_that_are_turned(rt, monkeypatch, tmp_path):
    monkeypatch.setattr(
        cached,
        "_SPLIT_SOURCE",
        mutated(cached._SPLIT_SOURCE, tmp_path, "whole, pairs);", "whole, result);"),
    )
    assert any(fault(rt, ops.self_attention, case, variant="portable") for case in ops.self_attention.cases)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda given: {"qkv": given["qkv"].reshape(2, 128)}, r"qkv must be \[tokens, heads \+ 2"),
        (lambda given: {"qkv": given["qkv"].reshape(8, 2, 16)}, r"qkv must be \[tokens, heads \+ 2"),
        (lambda given: {"qkv": given["qkv"].runtime.zeros((1, 7, 16))}, "3 heads, which must be a multiple"),
        (lambda given: {"values": given["keys"]}, "values overlaps keys"),
        (lambda given: {"out": given["keys"][:4].reshape(2, 4, 16)}, "out overlaps keys"),
        (lambda given: {"position": 5}, "2 tokens from there on must lie within the 6 rows"),
        (lambda given: {"position": -1}, "position is -1"),
        (lambda given: {"position": given["values"][0][0][:1].view(np.int32)}, "overlaps position"),
        (lambda given: {"divisors": given["keys"][0][0][:8]}, "overlaps divisors"),
        (lambda given: {"divisors": given["qkv"][0][0][:8], "theta": None}, "but theta is None"),
        (lambda given: {name: each[..., :15] for name, each in given.items()}, "even unless theta is None"),
        (lambda given: {"window": -1}, "at least 1"),
    ],
)
def test_bad_arguments_are_refused_before_a_cache_changes(rt, change, complaint):
    values = values_of(2, 16)
    given = uploaded(rt, values)
    with pytest.raises(gpurt.ArgumentError, match=complaint):
        ops.self_attention(**{**given, **change(given)})
    np.testing.assert_array_equal(given["keys"].read(), values["keys"])


def test_an_unknown_variant_is_refused(rt):
    with pytest.raises(gpurt.ArgumentError, match="no variant is called 'fastest'"):
        ops.self_attention(**uploaded(rt, values_of(2, 16)), variant="fastest")

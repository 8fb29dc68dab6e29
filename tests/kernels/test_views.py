"""gemm and attention read views in place where their kernels can, and give the same bits as on copies."""

import numpy as np
import pytest

import gpurt
from gpurt_kernels import attention, gemm, self_attention, softmax

VIEWS = {
    "transposed": lambda x: x[:, :16, :8].contiguous().permute(0, 2, 1),
    "pitched": lambda x: x[:, 1:9, 8:24],
    "both": lambda x: x[:, :16, 8:16].permute(0, 2, 1),
    "stepped": lambda x: x[::-1, :16:2, ::-2],
}
IN_PLACE = {
    ("reference:default", "portable", "float32"): ("transposed", "pitched", "both"),
    ("reference:default", "packed", "float32"): ("transposed", "pitched", "both"),
    ("reference:default", "panels", "float16"): ("transposed", "pitched", "both"),
    ("reference:nvidia", "tensor", "float16"): ("transposed", "pitched", "both"),
    ("reference:nvidia", "blocks", "float32"): ("transposed", "pitched", "both"),
    ("reference:minimal", "portable", "float32"): ("transposed",),
}


def drawn(rt, shape, dtype="float32"):
    return rt.upload(np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype))


def launches_of(op, *buffers, **options):
    before = buffers[0].runtime.stats.launches
    result = op(*buffers, **options)
    return buffers[0].runtime.stats.launches - before, result.read()


@pytest.mark.parametrize(("spec", "variant", "dtype"), IN_PLACE)
def test_gemm_copies_only_what_its_variant_cannot_read(spec, variant, dtype):
    with gpurt.open(spec, check="all") as rt:
        for name, view_of in VIEWS.items():
            a = view_of(drawn(rt, (2, 16, 32), dtype))
            least, _ = launches_of(gemm, a.contiguous(), a[1].contiguous(), trans_b=True, variant=variant)
            count, result = launches_of(gemm, a, a[1].T, variant=variant)
            assert np.array_equal(result, a.read() @ a[1].read().T)
            assert (count == least) == (name in IN_PLACE[spec, variant, dtype]), name


def test_gemm_adds_to_a_view_beside_its_operands(rt):
    x = drawn(rt, (4, 12))
    array = x.read()
    gemm(x[:, :4], x[:, 4:8].T, beta=1, out=x[:, 8:])
    array[:, 8:] += array[:, :4] @ array[:, 4:8].T
    assert np.array_equal(x.read(), array)


@pytest.mark.parametrize("tokens", [1, 2])
def test_attention_takes_caches_that_are_stored_head_by_head(rt, tokens):
    q, caches = drawn(rt, (tokens, 4, 8)), rt.empty((2, 2, 9, 8))
    caches[:, :, :5].copy_from(drawn(rt, (2, 2, 5, 8)))
    k, v = caches.permute(0, 2, 1, 3)
    for length in (5, rt.upload(np.array([5], np.int32))):
        least, expected = launches_of(attention, q, k.contiguous(), v.contiguous(), length=length)
        count, result = launches_of(attention, q, k, v, length=length)
        assert np.array_equal(result, expected)
        assert count == least


def test_attention_takes_one_row_of_a_strided_cache_on_a_device_without_offset_views():
    with gpurt.open("reference:minimal", check="all") as rt:
        cache = drawn(rt, (5, 2, 8))[:, 1:]
        assert np.array_equal(attention(drawn(rt, (1, 1, 8)), cache, cache, length=1), cache[:1])


@pytest.mark.parametrize("variant", [each.name for each in attention.variants])
def test_attention_reads_the_parts_of_one_projection_and_a_slice_of_a_mask_in_place(variant):
    with gpurt.open("reference", check="all") as rt:
        views = [*drawn(rt, (2, 3, 3, 2, 8), "float16").permute(2, 0, 1, 3, 4), drawn(rt, (5, 9))[2:, 4:7]]
        (least, expected), (count, result) = (
            launches_of(attention, q, k, v, mask=mask, variant=variant)
            for q, k, v, mask in ([each.contiguous() for each in views], views)
        )
    assert np.array_equal(result, expected)
    assert count == least


def test_attention_copies_a_view_that_it_could_reach_only_through_its_parent():
    """Its result may be a sub-buffer of that parent."""
    with gpurt.open("reference:minimal", check="all") as rt:
        arena, q = drawn(rt, (2, 4, 2, 8)), drawn(rt, (8, 1, 8))
        cache, out = arena[0, :, :1], arena[1].reshape(q.shape)
        least, expected = launches_of(attention, q, cache.contiguous(), cache.contiguous(), causal=False)
        count, result = launches_of(attention, q, cache, cache, causal=False, out=out)
    assert np.array_equal(result, expected)
    assert count == least + 2


@pytest.mark.parametrize("step", [1, 2], ids=["in place", "through copies"])
def test_self_attention_adds_rows_to_caches_that_are_views(rt, step):
    qkv, apart = drawn(rt, (2, 3, 8)), rt.zeros((2, 4, 1, 8))
    caches = rt.zeros((4, 2, 1, 8 * step))[..., ::step]
    assert np.array_equal(self_attention(qkv, caches[:, 0], caches[:, 1], 1), self_attention(qkv, *apart, 1))
    assert np.array_equal(caches.permute(1, 0, 2, 3), apart)


def test_a_result_goes_to_a_view_of_memory_that_was_never_written(rt):
    x, out = drawn(rt, (3, 5)), rt.empty((3, 10))[:, ::2]
    assert np.array_equal(softmax(x, out=out), softmax(x))

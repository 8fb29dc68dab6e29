"""The order of a search, and the verdict of a race, on made-up times."""

import itertools
import math

import numpy as np

from gpurt.tuning.noise import Lead
from gpurt.tuning.order import Order, Setting


def grid(variant, *sizes):
    places = itertools.product(*map(range, sizes))
    return [Setting(f"{variant}{place}", variant, (), place, not any(place)) for place in places]


def searched(settings, score, count, elsewhere=None):
    order, places, tried = Order(settings), {each.label: each for each in settings}, []
    while len(tried) < count and (batch := order.take(4, elsewhere or {})):
        tried += [places[label] for label in batch]
        for label in batch:
            order.record(label, score(places[label]))
    return tried


def test_given_time_every_setting_is_tried_once_and_each_variant_early():
    settings = grid("a", 3, 4) + grid("b", 2) + grid("c")
    tried = searched(settings, lambda each: sum(each.place), math.inf)
    assert sorted(tried) == sorted(settings)
    assert {each.variant for each in tried[:3]} == {"a", "b", "c"}


def test_a_fifth_of_a_smooth_space_finds_its_best_and_spares_a_slow_variant():
    settings = grid("fast", 4, 4, 4, 4) + grid("slow", 4, 4, 4)
    found = 0
    for best in np.random.default_rng(0).integers(0, 4, (10, 4)):

        def score(each, best=best):
            return 2.0 if each.variant == "slow" else 0.1 * np.abs(best - each.place).sum()

        tried = searched(settings, score, len(settings) // 5)
        found += min(map(score, tried)) == 0
        assert sum(each.variant == "slow" for each in tried) <= 3
    assert found >= 9


def test_what_won_in_another_class_goes_first_and_what_failed_last():
    tried = searched(grid("a", 9) + grid("b"), lambda each: 0, math.inf, {"a(7,)": 0, "b()": math.inf})
    assert (tried[0].label, tried[-1].label) == ("a(7,)", "b()")


def wins(gain, noise, rounds=25):
    generator = np.random.default_rng(0)
    count = 0
    for _ in range(200):
        drift = generator.normal(0, 0.5, rounds)
        ours, theirs = drift + generator.normal(0, noise, (2, rounds))
        count += Lead.of(list(ours - gain), list(theirs)).clear
    return count / 200


def test_a_lead_counts_only_beyond_the_noise_whatever_the_drift():
    assert wins(0, 0.2) < 0.05
    assert wins(0.01, 0.001) == 0
    assert wins(0.05, 0.01) == 1
    assert wins(0.5, 0.2) > 0.95
    assert wins(0, 0.1, rounds=3) == 0
    assert wins(1, 0.1, rounds=3) > 0.95

import math
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import grid

import armful
from armful.search.halving import brackets

BOX = {"x": (0.0, 1.0), "y": (-5.0, 5.0)}


def bowl(x, y):
    return (x - 0.3137) ** 2 + (y - 1.234) ** 2 / 50


@pytest.mark.parametrize("policy", ["gp-lookahead", "gp-thompson"])
@pytest.mark.parametrize("sign", [1, -1])
def test_precision_is_not_held_to_a_grid(policy, sign):
    direction = "minimize" if sign > 0 else "maximize"
    result = armful.optimize(
        lambda x, y: sign * bowl(x, y), BOX, direction=direction, batch=4, budget=42, policy=policy
    )
    assert result.value == sign * bowl(**result.params) == pytest.approx(0, abs=1e-5)
    assert result.trials.height == 42


def test_every_kind_of_parameter():
    space = {"rate": (1e-6, 1.0, "log"), "depth": (1, 20), "act": [math.sin, None, "relu"]}

    def loss(rate, depth, act):
        return (math.log10(rate) + 4) ** 2 + (depth - 7) ** 2 / 20 + (act is not None)

    params = armful.optimize(loss, space, batch=3, budget=48).params
    assert params == {"rate": pytest.approx(1e-4, rel=0.1), "depth": 7, "act": None}
    assert type(params["depth"]) is int


def test_a_small_discrete_space_runs_out():
    result = armful.optimize(lambda a, b: a + b, {"a": (1, 3), "b": [0, 10]}, batch=4, budget=30)
    assert (result.trials.height, result.value) == (6, 1)


def test_failures_end_nothing_and_the_search_keeps_away_from_them():
    def fragile(x, y):
        if x < 0.5:
            raise ValueError("diverged")
        return math.nan if y > 4 else bowl(x, y)

    result = armful.optimize(fragile, BOX, batch=4, budget=60)
    assert result.trials.height == 60
    assert 0 < (result.trials["state"] == "failed").sum() < 30
    assert result.value < bowl(0.55, 1.234)
    with pytest.raises(armful.InputError, match="ZeroDivisionError"):
        armful.optimize(lambda x, y: 1 / 0, BOX, budget=3)


def test_a_noisy_function_gives_the_models_best():
    chosen, luckiest, errors = [], [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        result = armful.optimize(
            lambda x, y, rng=rng: bowl(x, y) + rng.normal(0, 0.1), BOX, batch=4, budget=48, seed=seed
        )
        chosen.append(bowl(**result.params))
        luckiest.append(bowl(*result.trials.sort("value").select("x", "y").row(0)))
        errors.append(result.value - chosen[-1])
    assert np.mean(chosen) < np.mean(luckiest)
    assert abs(np.mean(errors)) < 0.06


@pytest.mark.parametrize("search", [armful.optimize, armful.hyperband])
def test_an_interrupted_run_repeats_no_finished_evaluation(tmp_path, search):
    options = {"batch": 4, "budget": 22} if search is armful.optimize else {"max_resource": 9}
    calls = []

    def function(x, y, epochs=0):
        calls.append((x, y, epochs))
        if len(calls) == 10:
            raise KeyboardInterrupt
        return bowl(x, y)

    with pytest.raises(KeyboardInterrupt):
        search(function, BOX, path=tmp_path / "run.armful", **options)
    resumed = search(function, BOX, path=tmp_path / "run.armful", **options)
    assert [call for call, count in Counter(calls).items() if count > 1] == [calls[9]]
    assert resumed.trials.equals(search(function, BOX, **options).trials)
    with pytest.raises(armful.InputError, match="another space"):
        search(function, BOX | {"x": (0.0, 2.0)}, path=tmp_path / "run.armful", **options)


def test_refill_does_not_wait_for_a_slow_evaluation():
    started, finished, rest_done = iter(range(100)), [], threading.Event()

    def function(x, y):
        if (number := next(started)) == 0:
            rest_done.wait(30)
            time.sleep(0.05)
        finished.append(number)
        if len(finished) == 19:
            rest_done.set()
        return bowl(x, y)

    with ThreadPoolExecutor(3) as threads:
        result = armful.optimize(function, BOX, batch=3, budget=20, executor=threads, refill=True)
    assert (len(finished), finished[-1]) == (20, 0)
    assert result.value < 0.01


@pytest.mark.parametrize("pandas", [False, True])
def test_a_table_of_candidates(pandas):
    table = grid(300)
    values = {(u, v): y for _, u, v, y in table.rows()}
    candidates = pd.DataFrame(table.select("u", "v").to_dict(as_series=False)) if pandas else table.select("u", "v")
    result = armful.optimize(lambda u, v: values[u, v], candidates, direction="maximize", batch=3, budget=24)
    assert result.value == table["y"].max()


def test_hyperband_has_the_papers_brackets():
    schedule = brackets(1, 81, 3)
    assert [each[0] for each in schedule] == [(81, 1), (34, 3), (15, 9), (8, 27), (5, 81)]
    assert schedule[1] == [(34, 3), (11, 9), (3, 27), (1, 81)]


def test_halving_promotes_the_best_and_answers_at_the_full_resource():
    result = armful.successive_halving(lambda x, y, epochs: bowl(x, y) - 1 / epochs, BOX, max_resource=27)
    assert result.trials["epochs"].value_counts().sort("epochs").rows() == [(1, 27), (3, 9), (9, 3), (27, 1)]
    assert result.value == pytest.approx(result.trials["value"].min() + 1 - 1 / 27)
    assert result.value == bowl(**result.params) - 1 / 27


def test_a_plateau_does_not_take_every_pick():
    def score(x, y, kind):
        return 0.9 * (x > 0.3) if kind == "flat" else max(1 - 3 * (x - 0.5) ** 2 - y**2 / 12, 0)

    def found(policy):
        options = {"direction": "maximize", "batch": 4, "budget": 48, "policy": policy}
        space = BOX | {"kind": ["flat", "peaked"]}
        return sum(armful.optimize(score, space, seed=seed, **options).value > 0.99 for seed in range(16))

    assert found("gp-lookahead") > found("gp-lookahead:beta=2")


def test_a_rough_function_is_not_taken_for_a_noisy_one():
    result = armful.optimize(lambda x, y: bowl(x, y) + 0.1 * math.sin(1e4 * x), BOX, batch=4, budget=40)
    assert (result.trials.height, result.trials["trial"].n_unique()) == (40, 39)
    assert result.value == result.trials["value"].min()


def test_a_mended_function_gets_the_budget_again(tmp_path):
    with pytest.raises(armful.InputError, match="TypeError"):
        armful.optimize(lambda z: z, BOX, budget=6, path=tmp_path / "run.armful")
    assert armful.optimize(bowl, BOX, budget=6, path=tmp_path / "run.armful").trials["value"].count() == 6

import optuna
import pytest

from armful.integrations.optuna import ArmfulSampler

suite = pytest.importorskip("optuna.testing.pytest_samplers", reason="this Optuna does not ship its sampler suite")


class TestOptunasOwnSuite(suite.BasicSamplerTestCase, suite.RelativeSamplerTestCase, suite.SingleOnlySamplerTestCase):
    @pytest.fixture
    def sampler(self):
        return ArmfulSampler


def objective(trial):
    x, rate = trial.suggest_float("x", -5, 5), trial.suggest_float("rate", 1e-5, 1, log=True)
    depth, kind = trial.suggest_int("depth", 2, 20, step=2), trial.suggest_categorical("kind", ["a", None])
    return (x - 1) ** 2 / 10 + (rate**0.2 - 0.3) ** 2 + (depth - 8) ** 2 / 100 + (kind == "a")


def test_an_existing_study_switches_and_improves():
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, 15)
    before, study.sampler = study.best_value, ArmfulSampler(seed=0, budget=50)
    study.optimize(objective, 35)
    assert study.best_value < 0.002 < before


def test_running_trials_get_different_points():
    study = optuna.create_study(sampler=ArmfulSampler(seed=0))
    study.optimize(objective, 15)
    trials = [study.ask() for _ in range(4)]
    assert len({objective(trial) for trial in trials}) == 4

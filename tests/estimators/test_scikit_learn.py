"""scikit-learn's contract, and its tools. CI runs this file on the oldest supported release too."""

import pickle

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import StackingClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from skdssgp import (
    BalancedBlockGPClassifier,
    BoostedGPClassifier,
    CascadeGPClassifier,
    DSSGPClassifier,
    DSSGPRegressor,
    ScorecardClassifier,
)
from skdssgp._estimators.boosted_regressor import BoostedGPRegressor
from tests.helpers import QUICK, curved, every_kind, linear, paper_kinds, quick

pytestmark = pytest.mark.filterwarnings("ignore:The fitted model predicts only")


def expected_failures(estimator):
    reason = "repeating a row changes which subsets are drawn, and weighting it does not"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@estimator_checks.parametrize_with_checks(
    [
        DSSGPClassifier(n_runs=1, max_blocks=25),
        BalancedBlockGPClassifier(n_runs=1, max_blocks=25),
        CascadeGPClassifier(n_layers=2, max_blocks=15),
        BoostedGPClassifier(max_rounds=2),
        BoostedGPRegressor(max_rounds=2),
        BoostedGPRegressor(loss="poisson", max_rounds=2),
        DSSGPRegressor(max_rounds=1, max_instructions=8, function_set=["add", "mul", "div"]),
        ScorecardClassifier(BoostedGPClassifier(max_rounds=2)),
        ScorecardClassifier(max_points=5),
    ],
    expected_failed_checks=expected_failures,
)
@pytest.mark.slow
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        "check_transformer_get_feature_names_out_pandas",
        "check_transformer_get_feature_names_out",
        "check_set_output_transform_pandas",
    ],
)
@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_transformer_checks(check):
    getattr(estimator_checks, check)("BoostedGPClassifier", quick(BoostedGPClassifier))


@every_kind
@pytest.mark.slow
def test_defaults_cross_validate_on_breast_cancer(kind):
    assert (
        cross_val_score(kind(random_state=0), *load_breast_cancer(return_X_y=True), cv=3).mean()
        >= 0.93
    )


@paper_kinds
def test_grid_search_over_the_subset_parameters(kind):
    grid = {"subset_size": [20, 60], "block_size": [200], "difficulty_weight": [0.2, 0.9]}
    search = GridSearchCV(quick(kind), grid, cv=2, scoring="neg_log_loss", error_score="raise").fit(
        *curved()
    )
    assert len(set(search.cv_results_["mean_test_score"])) == 4
    assert pickle.loads(pickle.dumps(search)).best_estimator_.score(*curved(seed=1)) > 0.8


@every_kind
@pytest.mark.slow
def test_meta_estimators(kind):
    model, (X, y) = quick(kind), linear(400)
    for wrapper in (
        make_pipeline(StandardScaler(), model),
        TunedThresholdClassifierCV(model, cv=2),
        CalibratedClassifierCV(model, cv=2),
        StackingClassifier([("gp", model)], LogisticRegression(), cv=2),
    ):
        assert clone(wrapper).fit(X, y).score(*linear(seed=1)) > 0.85
    importances = permutation_importance(model.fit(X, y), X, y, n_repeats=2, random_state=0)
    assert set(np.argsort(importances.importances_mean)[-2:]) == {0, 1}


def test_imbalanced_learn_pipeline():
    sampling = pytest.importorskip("imblearn.under_sampling")
    pipeline = pytest.importorskip("imblearn.pipeline")
    for kind in QUICK:
        model = pipeline.make_pipeline(sampling.RandomUnderSampler(random_state=0), quick(kind))
        assert model.fit(*linear()).score(*linear(seed=1)) > 0.85


@every_kind
def test_metadata_routing(kind):
    X, y = linear(300)
    weights = np.where(y, 20.0, 1.0)
    with sklearn.config_context(enable_metadata_routing=True):
        model = pickle.loads(pickle.dumps(quick(kind).set_fit_request(sample_weight=True)))
        routed = make_pipeline(model).fit(X, y, sample_weight=weights)
    direct = quick(kind).fit(X, y, sample_weight=weights)
    np.testing.assert_array_equal(routed.decision_function(X), direct.decision_function(X))

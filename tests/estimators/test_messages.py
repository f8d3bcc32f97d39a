"""No message that a user can provoke names a private class."""

import copy
import inspect
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier

import skdssgp
from skdssgp import (
    BalancedBlockGPClassifier,
    BoostedGPClassifier,
    BoostedGPRegressor,
    CascadeGPClassifier,
    DSSGPClassifier,
    DSSGPRegressor,
    ScorecardClassifier,
    export,
    load,
    save,
    subsets,
)
from skdssgp._estimators.persistence import _checksum
from tests.helpers import linear, quick

SOURCE = "".join(path.read_text("utf-8") for path in Path(skdssgp.__file__).parent.rglob("*.py"))
PRIVATE = set(re.findall(r"^class (\w+)", SOURCE, re.MULTILINE))
PRIVATE -= {*skdssgp.__all__, *subsets.__all__}
X, Y = linear(200, 3)
ESTIMATORS = {
    "boosted": lambda: quick(BoostedGPClassifier),
    "regressor": lambda: BoostedGPRegressor(max_rounds=2, random_state=0),
    "formula": lambda: DSSGPRegressor(max_rounds=1, random_state=0),
    "dss": lambda: quick(DSSGPClassifier),
    "program": lambda: quick(DSSGPClassifier, fitness="sse"),
    "balanced": lambda: quick(BalancedBlockGPClassifier),
    "cascade": lambda: quick(CascadeGPClassifier),
    "card": lambda: ScorecardClassifier(quick(BoostedGPClassifier)),
}


def private_names(message):
    """The private classes in a message. One that is a plain word counts only if quoted as code."""
    as_code = re.findall(r"'(\w+)' object|(\w+)\.\w+\(|(\w+)\(|got (\w+)", message)
    compounds = re.findall(r"\b(?:_[A-Z]\w+|[A-Z][a-z]+[A-Z]\w+)", message)
    return PRIVATE & {*compounds, *("".join(groups) for groups in as_code)}


def assert_fails_plainly(function, *arguments, **keywords):
    with pytest.raises((AttributeError, TypeError, ValueError)) as caught:
        function(*arguments, **keywords)
    assert not private_names(str(caught.value)), caught.value


def public_methods(instance):
    names = [name for name in dir(type(instance)) if not name.startswith("_")]
    members = [getattr(instance, name, None) for name in names]
    return [member for member in members if inspect.ismethod(member)]


@pytest.fixture(scope="module", params=ESTIMATORS)
def fitted(request):
    return ESTIMATORS[request.param]().fit(X, Y)


def test_private_names_are_recognised():
    assert private_names("AdditiveEstimator.fit() missing 1 argument") == {"AdditiveEstimator"}
    assert private_names("'Model' object has no attribute 'fit'") == {"Model"}
    assert not private_names("Model 3 is a DSSGPClassifier.")


def test_wrong_arguments(fitted):
    for method in public_methods(fitted):
        assert_fails_plainly(method, *range(9))
    assert_fails_plainly(fitted.fit, X)
    assert_fails_plainly(fitted.fit, X, Y, weights=Y)
    assert_fails_plainly(fitted.predict)


@pytest.mark.parametrize("kind", [subsets.HierarchicalDSS, subsets.BalancedBlockDSS])
def test_wrong_arguments_to_a_strategy(kind):
    assert_fails_plainly(kind().visits)


@pytest.mark.parametrize("name", ["X", "y", "sample_weight", "groups"])
def test_wrong_data(fitted, name):
    for value in object(), "nothing", {"a": 1}, np.ones((2, 2, 2)):
        assert_fails_plainly(clone(fitted).fit, **{"X": X, "y": Y, name: value})


def test_wrong_parameters(fitted):
    assert_fails_plainly(type(fitted), nothing=1)
    assert_fails_plainly(clone(fitted).set_params, nothing=1)
    for name in fitted.get_params(deep=False):
        assert_fails_plainly(clone(fitted).set_params(**{name: object()}).fit, X, Y)


def test_unfitted_estimators(fitted, tmp_path):
    unfitted = clone(fitted)
    for name in dir(fitted):
        if name.endswith("_") and not name.startswith("_"):
            assert_fails_plainly(getattr, unfitted, name)
    assert_fails_plainly(unfitted.predict, X)
    assert_fails_plainly(unfitted.score, X, Y)
    assert_fails_plainly(save, unfitted, tmp_path / "model.json")
    assert_fails_plainly(export.to_text, unfitted)


def test_missing_attributes(fitted):
    for name in "coef_", "card_", "terms_", "front_", "population_", "pruned", "transform":
        if hasattr(fitted, name):
            assert_fails_plainly(getattr, getattr(fitted, name), "nothing")
        else:
            assert_fails_plainly(getattr, fitted, name)


def test_damaged_files(fitted, tmp_path):
    path = tmp_path / "model.json"
    save(fitted, path)
    saved = json.loads(path.read_text())
    for field in saved["fit"].keys() - {"classes", "class_type", "card", "stages", "found"}:
        document = copy.deepcopy(saved)
        document["fit"][field] = {"damaged": 1}
        path.write_text(json.dumps(document | {"sha256": _checksum(document)}))
        try:
            load(path)
        except ValueError as error:
            assert not private_names(str(error)), error
        else:
            # Each estimator reads only the fields of its own trainer.
            assert field in ("front", "population")


def test_a_wrong_response_method_is_neither_exported_nor_saved(tmp_path):
    model = quick(BoostedGPClassifier).fit(X, Y)
    wrapper = FixedThresholdClassifier(model, threshold=0.3, response_method="nothing")
    with pytest.raises(ValueError, match="response_method must be one of"):
        export.to_text(wrapper)
    with pytest.raises(ValueError, match="response_method must be one of"):
        save(wrapper, tmp_path / "model.json")


def test_a_bound_method_still_pickles(fitted):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted.predict))(X), fitted.predict(X))

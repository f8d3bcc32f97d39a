"""The estimators' docstrings, against their signatures."""

import ast
import inspect
import re

import pytest
from sklearn.base import BaseEstimator

import skdssgp

PUBLIC = [getattr(skdssgp, name) for name in skdssgp.__all__]
ESTIMATORS = [item for item in PUBLIC if inspect.isclass(item) and issubclass(item, BaseEstimator)]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_documented_defaults_are_those_of_the_signature(estimator):
    documented = re.findall(r"^(\w+) : .*default=(.*)$", inspect.getdoc(estimator), re.MULTILINE)
    parameters = inspect.signature(estimator).parameters
    assert documented
    for name, default in documented:
        assert ast.literal_eval(default) == parameters[name].default, name

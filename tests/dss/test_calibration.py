"""Probabilities of the paper's classifiers, with calibration and without."""

import numpy as np

from tests import reference
from tests.helpers import linear, paper_kinds, quick


@paper_kinds
def test_calibration_is_strictly_increasing_in_the_raw_output(kind):
    X, y = linear(noise=1)
    (function,) = quick(kind).fit(X, y)._state.model.functions
    assert (np.diff(function.calibration(np.linspace(-1000, 1000, 20_001))) > 0).all()


@paper_kinds
def test_without_calibration_the_rule_is_equation_9(kind):
    X, y = linear()
    model = quick(kind, calibrate=False, scale=False).fit(X, y)
    (function,) = model._state.model.functions
    inputs = [X[:, feature.column] for feature in function.features]
    for program in function.programs:
        output = reference.run(program.instructions, inputs, len(X))
        inputs.append(np.tanh(output / 2))
    np.testing.assert_allclose(2 * model.predict_proba(X)[:, 1] - 1, inputs[-1], atol=1e-9)
    np.testing.assert_array_equal(model.predict(X), output > 0)

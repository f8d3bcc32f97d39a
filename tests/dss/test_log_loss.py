"""The default search: a linear model with evolved terms, in one program."""

import numpy as np
import pytest
from hypothesis import given
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from skdssgp import DSSGPClassifier
from skdssgp._dss.logistic import LogisticModel, Snapshot
from skdssgp._dss.rows import LoadedRows
from skdssgp._dss.terms import genes_of_sum, input_term, size_in_sum, terms_of, weighted_sum
from skdssgp._kernels.genes import encode
from skdssgp._model.operators import N_REGISTERS, Instruction, Op
from skdssgp._model.program import MAX_LENGTH, Program
from tests import reference
from tests.helpers import curved, linear, paper_kinds, quick, single_kinds
from tests.problems import problem_of, seeds


def random_terms(rng):
    drawn = (
        reference.random_instructions(rng, rng.integers(1, 5), 3, tuple(Op), 1) for _ in range(5)
    )
    terms = [term for term in map(Program.of, drawn) if term.inputs]
    return [*terms, input_term(N_REGISTERS + 1)]


@given(seeds)
def test_one_program_adds_up_its_terms_and_gives_them_back(seed):
    rng = np.random.default_rng(seed)
    terms, X = random_terms(rng), rng.normal(size=(3, 20))
    weights = rng.normal(size=len(terms) + 1).tolist()
    program = weighted_sum(terms, weights)

    def outputs(programs):
        return np.array([reference.run(own.instructions, X, 20) for own in programs])

    np.testing.assert_allclose(outputs([program])[0], weights[0] + weights[1:] @ outputs(terms))
    np.testing.assert_array_equal(outputs(terms_of(program)), outputs(terms))
    assert len(program) <= 1 + sum(map(size_in_sum, terms))
    np.testing.assert_array_equal(genes_of_sum(terms, weights), encode([program]))


def test_a_program_of_another_shape_has_no_terms():
    product = Program.of([Instruction(Op.LOAD, 0, 0, 2), Instruction(Op.MUL, 0, N_REGISTERS)])
    assert terms_of(product) is terms_of(input_term(N_REGISTERS)) is terms_of(Program(())) is None


def test_a_dense_model_is_ridge_logistic_regression():
    X = (rng := np.random.default_rng(0)).normal(size=(500, 20))
    y = X.sum(axis=1) / 3 + rng.logistic(size=500) > 0
    X = X * np.resize([1, 10, 0.1], 20) + 3
    rows = LoadedRows(problem_of(X, y), (), 500, rng)
    model = LogisticModel.linear(rows, True, rng).snapshot()
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    peer = LogisticRegression(C=1 / model.input_ridge).fit(scaled, y)
    np.testing.assert_allclose(
        rows.logits(model.genes)[0, :500], peer.decision_function(scaled), atol=0.03
    )
    # The evidence's ridge is about the number of weights over their squared size.
    assert model.input_ridge == pytest.approx(20 / np.square(peer.coef_).sum(), rel=0.2)


def constant_model(X, y, input_ridge=None):
    rng = np.random.default_rng(0)
    return LogisticModel(
        LoadedRows(problem_of(X, y), (), len(X), rng), Snapshot([], [0.0], input_ridge), rng
    )


def test_only_terms_that_pay_and_are_finite_join():
    X, y = curved()
    X[:, 4] = 1e30 * np.sign(X[:, 4])
    model = constant_model(X, y)
    products = [
        Program.of(
            [Instruction(Op.ADD, 0, N_REGISTERS + a), Instruction(Op.MUL, 0, N_REGISTERS + b)]
        )
        for a, b in [(4, 4), (0, 3), (0, 1), (1, 0)]
    ]
    model.offer(products)
    assert len(model.glm.terms) == 1 and model.glm.terms[0] in products[2:]


@paper_kinds
def test_the_defaults_beat_logistic_regression_on_curves_and_match_it_on_lines(kind):
    for make, bound in (curved, 0.45), (linear, 1.01):
        (X, y), (X_test, y_test) = make(2000), make(5000, seed=1)
        ours, peer = (
            log_loss(y_test, model.fit(X, y).predict_proba(X_test))
            for model in (kind(random_state=0), LogisticRegression())
        )
        assert ours < bound * peer


@single_kinds
def test_the_result_is_one_program_whose_output_is_the_logit(kind):
    X, y = curved()
    model = quick(kind, scale=False).fit(X, y)
    (function,) = model._state.model.functions
    (program,) = function.programs
    output = reference.run(
        program.instructions, [X[:, f.column] for f in function.features], len(X)
    )
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], expit(output), atol=1e-12)
    kept = {name: values[model.runs_["kept"]].item() for name, values in model.runs_.items()}
    assert kept["training_error"] == pytest.approx(1 - model.score(X, y))
    assert kept["n_instructions"] == len(program)


def test_a_run_stops_when_the_held_out_rows_gain_no_more():
    model = DSSGPClassifier(n_runs=1, random_state=0).fit(*linear(5000, noise=1))
    assert len(model.history_["step"]) == 3 and model.history_["step"][-1] < 50


@pytest.mark.parametrize("n_columns", [150, 600])
def test_a_few_columns_are_found_among_many(n_columns):
    X, y = linear(2300, n_columns)
    model = quick(DSSGPClassifier).fit(X[:300, ::-1], y[:300])
    assert model.score(X[300:, ::-1], y[300:]) > 0.9 and model.n_instructions_ < 15


def test_a_program_never_outgrows_a_file():
    X = np.random.default_rng(0).normal(size=(4000, 300))
    model = constant_model(X, X.sum(axis=1) > 0, input_ridge=1.0)
    model.offer([input_term(N_REGISTERS + k) for k in range(300)])
    assert len(model.snapshot().program) == MAX_LENGTH


def test_without_calibration_the_defaults_are_the_papers():
    X, y = curved()
    paper = {"fitness": "sse", "function_set": ("add", "sub", "mul", "div")}
    plain, explicit = (
        quick(DSSGPClassifier, calibrate=False, **own).fit(X, y) for own in ({}, paper)
    )
    assert plain._state.model == explicit._state.model


def test_a_class_of_next_to_no_weight_is_not_learnt_by_heart():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(1050, 2)), np.arange(1050) % 2
        model = DSSGPClassifier(n_runs=1, class_weight={0: 1e3, 1: 1e-4}, random_state=seed)
        with pytest.warns(UserWarning, match="only one class"):
            assert not model.fit(X[:50], y[:50]).predict(X[50:]).any()

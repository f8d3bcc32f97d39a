"""Early stopping, and the size that held-out rows justify."""

import numpy as np
import pytest

from skdssgp._glm.losses.regression import SquaredError
from skdssgp._glm.penalty import Limit, Penalty
from skdssgp._glm.pruning import Curve, eliminate, exchange, held_out_figures, justified_size
from skdssgp._glm.stopping import EarlyStopping
from tests.glm.test_solver import candidates, model
from tests.problems import rows_of


def scores_with(mean_loss, spread=0.0):
    """Scores whose losses against targets of zero are a mean, plus and minus a spread."""
    return np.sqrt(2 * (mean_loss + np.resize(np.float32([spread, -spread]), (1, 64))))


def stopping(margin=0.0, patience=2):
    return EarlyStopping(
        rows_of(SquaredError(0, 1), np.zeros(64)), np.array([10.0]), margin, patience
    )


@pytest.mark.parametrize(
    ("margin", "loss", "best"), [(1, 21.6, "b"), (1, 21.7, "a"), (-1, 19.1, "a"), (-1, 18.9, "b")]
)
def test_a_later_model_is_best_within_a_margin_of_standard_errors(margin, loss, best):
    rule = stopping(margin)
    rule.update("a", scores_with(20))  # a unit of log-likelihood is 40 / 64 of mean loss
    rule.update("b", scores_with(loss, 8))  # the standard error of the mean is 1
    assert rule.best == best


def test_the_model_after_forgetting_is_best_whatever_its_loss():
    rule = stopping()
    rule.update("a", scores_with(20))
    rule.forget_best()
    rule.update("b", scores_with(40))
    assert rule.best == "b" and rule.mean_loss == pytest.approx(20)


@pytest.mark.parametrize(
    ("losses", "n_rounds"),
    [
        ([20, 19.99, 19.98, 10], 3),
        ([20, 19.9, 19.8, 19.8, 19.8, 10], 5),
        # Where little has been gained, as beside a few large targets, little is still progress.
        ([49.99, 49.98, 49.97, 49.97, 49.97, 10], 5),
        ([*range(40, 20, -1), 21, 21, 21, 21, 21, 10], 25),
    ],
)
def test_rounds_without_progress_end_a_run(losses, n_rounds):
    own, rounds = stopping(), iter(enumerate(losses, start=1))
    while not own.has_stalled:
        count, loss = next(rounds)
        own.update(count, scores_with(loss))
    assert count == n_rounds


def test_twice_the_rows_give_new_patience_for_half_the_progress():
    rule = stopping()
    for loss in 20, 20, 20:
        rule.update("a", scores_with(loss))
    rule.double_search()
    for loss in 20, 19.93, 19.93:
        rule.update("a", scores_with(loss))
        assert not rule.has_stalled
    rule.update("a", scores_with(19.93))
    assert rule.has_stalled


def curve(losses):
    return Curve([0, 1, 4, 9, 18], np.array(losses, float), np.arange(5.0), 1.0)


@pytest.mark.parametrize(
    ("losses", "size"),
    [
        ((9, 9, 1.1, 0.9, 0), 9),
        ((9, 0.9, 5, 5, 0), 1),
        ((9, 9, 0, 5, 5), 4),
        ((0.9, 0, 0, 0, 0), 0),
    ],
)
def test_the_size_is_the_least_within_a_unit_of_likelihood_for_each_fold(losses, size):
    assert justified_size([curve(losses)]) == justified_size([curve(losses)] * 5) == size


def test_a_fold_with_a_few_large_targets_does_not_hide_the_others():
    noisy = Curve([0, 1], np.array([1e6, 1e6 + 50]), np.zeros(2), 1e-6)
    assert justified_size([noisy, curve([9, 9, 0, 0, 0])]) == 4


def test_a_size_gets_the_figures_of_the_best_size_up_to_it():
    losses, errors = held_out_figures([curve([9, 7, 5, 6, 8]), curve([9, 5, 3, 4, 8])], [0, 1, 18])
    assert (losses.tolist(), errors.tolist()) == ([9, 6, 4], [0, 1, 2])


def test_figures_between_measured_sizes_are_interpolated_on_a_log_scale():
    measured = Curve([0, 3, 15], np.array([9.0, 6, 2]), np.array([0.5, 0.3, 0.1]), 1.0)
    np.testing.assert_allclose(held_out_figures([measured], [1, 7]), [[7.5, 4], [0.4, 0.2]])


@pytest.mark.parametrize(("max_size", "max_terms"), [(100, 25), (7, 100), (0, 5), (100, 100)])
def test_elimination_goes_from_the_limits_to_nothing(max_size, max_terms):
    X = np.random.default_rng(0).normal(size=(256, 40))
    glm = model(rows_of(SquaredError(0, 1), X @ 1.2 ** -np.arange(40)), X, Penalty(0, 0))
    sizes = [glm.size for _ in eliminate(glm, max_size, max_terms, lambda size: 1)]
    assert sizes[0] == min(max_size, max_terms, 40) and sizes[-1] == 0
    assert (np.diff(sizes) < 0).all()


def test_a_step_of_elimination_leaves_an_exchange_no_room_beyond_the_limit():
    X = np.random.default_rng(0).normal(size=(256, 40))
    glm = model(rows_of(SquaredError(0, 1), X[:, :3].sum(axis=1)), X, Penalty(1, 0))
    assert next(eliminate(glm, 7, 1000, lambda size: 1)) == Limit(7)


def test_an_exchange_finds_the_one_term_that_stands_for_many():
    X = np.random.default_rng(0).normal(size=(256, 4))
    y = X.sum(axis=1)
    glm = model(rows_of(SquaredError(0, 1), y), X, Penalty(0, 0.01))
    glm.select(None, 0, Limit(1))
    exchange(glm, candidates(np.column_stack([X, y + X[:, 0] / 9])), Limit(1), 1)
    assert glm.terms == [4]

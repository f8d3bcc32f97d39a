"""Each column's contribution to each row's score, and the largest of them."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._data import Table
from .._estimators.wrappers.unwrapping import unwrap_sum
from .._formula.attribution import Attribution
from .._formula.details import reason_texts
from .._formula.evaluation import evaluate_nodes
from .._formula.graph import Node, reachable
from .._model.model import Link
from .._training.prediction.predictor import Predictor
from .._utils.floats import TINY
from .._utils.memory import chunks
from .._utils.typing import Floats
from .._utils.validation import check_flag, check_integer

MAX_REASONS = 100
# Values that miss their total by less than this share are off only by rounding, not by a cap.
_ROUNDING = 1e-10


class Contributions(NamedTuple):
    """What :func:`contributions` returns. For shap's plots, use ``shap.Explanation(*result)``.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_features)
        What each column adds to each row's score.
    base_values : ndarray of shape (n_samples,)
        The mean score of the training rows under their sample weights, repeated for every row.
    """

    values: Floats
    base_values: Floats


def streamed(
    table: Table, used: Sequence[int], roots: Sequence[Node]
) -> Iterator[tuple[slice, Floats]]:
    """Yield each chunk of a table's rows with the values of the ``roots``, by row and root."""
    nodes = reachable(roots)
    for chunk in chunks(table.n_rows, len(nodes) // 4):
        cells = table.cells(np.arange(chunk.start, chunk.stop), np.array(used, np.int64))
        values = evaluate_nodes(nodes, dict(zip(used, cells.T, strict=True)))
        result = np.empty((len(cells), len(roots)))
        for column, root in zip(result.T, roots, strict=True):
            column[:] = values[root]
        yield chunk, result


def _share_cap(values: Floats, totals: Floats) -> None:
    """Shrink the values that push a row past a cap, all by one factor, to make these totals."""
    excess = values.sum(axis=1) - totals
    rows = np.flatnonzero(np.abs(excess) > _ROUNDING * (1 + np.abs(totals)))
    pushes = np.maximum(values[rows] * np.sign(excess[rows, None]), 0)
    values[rows] -= excess[rows, None] * pushes / (pushes.sum(axis=1, keepdims=True) + TINY)


def contributions(model: Any, X: Any) -> Contributions:
    """Divide each row's score among the columns.

    A row's values and its base value add up to its raw score: the decision function, or a
    regressor's prediction, which under a loss with a log link is its logarithm. They are
    :ref:`Shapley values <contributions>` against the training distribution of each column, so they
    do not depend on other rows. Where a prediction is :ref:`capped <cap>`, the values that push it
    up are all shrunk by one factor.

    Parameters
    ----------
    model : estimator
        A fitted :ref:`sum of terms <additive_model>`, which may be :ref:`wrapped <wrapped>`.
    X : table of shape (n_samples, n_features)
        The columns that were given to ``fit``.

    Returns
    -------
    Contributions
        ``values`` and ``base_values``, with the columns in the order of ``fit``. With more than
        two classes, both have a last axis for the class.
    """
    unwrapped = unwrap_sum(model, "contributions")
    table = unwrapped.read(X)
    attribution = Attribution(unwrapped.model)
    used = unwrapped.model.used_columns
    n_scores = len(attribution.bases)
    values = np.zeros((table.n_rows, len(table.columns), n_scores))
    roots = [parts[k] for k in used for parts in attribution.parts]
    for chunk, by_root in streamed(table, used, roots):
        values[chunk, used] = by_root.reshape(len(by_root), len(used), n_scores)
    bases = np.tile(attribution.bases, (table.n_rows, 1))
    if unwrapped.model.link is Link.LOG:
        logs = np.log(Predictor(unwrapped.model).predictions(table))
        _share_cap(values[..., 0], logs - bases[:, 0])
    if n_scores == 1:
        return Contributions(values[..., 0], bases[:, 0])
    return Contributions(values, bases)


def reasons(model: Any, X: Any, n: int = 4, *, detail: bool = False) -> NDArray[Any]:
    """Name the columns that push each row most towards the event.

    The event is the estimator's :ref:`pos_label <pos_label>`. Without that it is ``classes_[1]``,
    or of more than two classes the predicted one. A regressor's reasons push its prediction up.

    Parameters
    ----------
    model : estimator
        A fitted :ref:`sum of terms <additive_model>`, which may be :ref:`wrapped <wrapped>`.
    X : table of shape (n_samples, n_features)
        The columns that were given to ``fit``.
    n : int, default=4
        Reasons for each row, at most 100.
    detail : bool, default=False
        Whether to say what about the column counts, such as ``"income is missing"``,
        ``"home is rent"``, ``"age <= 25"`` or ``"debt: debt / income > 0.4"``.

    Returns
    -------
    ndarray of shape (n_samples, n)
        Names or details, from the strongest of :func:`contributions` down; of equal ones the
        earlier column comes first. The rest are None, where fewer columns push that way.
    """
    unwrapped = unwrap_sum(model, "reasons")
    check_integer("n", n, 1, MAX_REASONS)
    check_flag("detail", detail)
    table = unwrapped.read(X)
    attribution = Attribution(unwrapped.model.for_event("reasons"))
    parts = attribution.of_predicted(attribution.parts)
    texts, places = reason_texts(attribution, detail)
    # The texts of all columns are in one array, after a None.
    listed = np.array([None, *chain(*texts.values())], object)
    starts = np.cumsum([1, *map(len, texts.values())])[:-1]
    result = np.full((table.n_rows, n), None, object)
    for chunk, both in streamed(table, [*parts], [*parts.values(), *places.values()]):
        values, picks = np.hsplit(both, 2)
        chosen = np.where(values > attribution.noise, starts + picks.astype(np.intp), 0)
        order = np.argsort(-values, axis=1, kind="stable")[:, :n]
        result[chunk, : order.shape[1]] = listed[np.take_along_axis(chosen, order, axis=1)]
    return result

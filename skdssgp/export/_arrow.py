"""A model's predictions as a stream of Arrow batches, with the columns of the SQL export."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

from .._data.streams import Computation
from .._estimators.wrappers.pipelines import unfilled_none
from .._estimators.wrappers.unwrapping import unwrap
from .._glm.losses.links import probabilities
from .._model.model import Link, Model
from .._training.prediction.predictor import Predictor
from .._utils.optional import is_instance, require
from .._utils.typing import Floats
from .._utils.validation import checked_names
from .._utils.warnings import listing
from ..monitor._metrics import predicted_classes
from ..monitor._scan import results_of


def _result_names(model: Model) -> list[str]:
    if model.link.is_regression:
        return ["prediction"]
    names = ["prediction", *(f"proba_{label}" for label in model.classes)]
    if model.link is Link.LOGIT:
        names.append("score")
    if model.card:
        names.append("points")
    return names


def _result_columns(model: Model, classes: Any, results: Floats) -> list[Any]:
    """Return the columns for a regressor's predictions, or for a classifier's scores."""
    if model.link.is_regression:
        return [results]
    columns = [classes.take(predicted_classes(model, results)), *probabilities(results).T]
    if model.link is Link.LOGIT:
        columns.append(results)
    if model.card:
        columns.append(model.card.totals_of(results))
    return columns


def _check_imputed_cells(model: Model, table: Any) -> None:
    """Raise if a pandas frame has None where the model's pipeline would not fill it in."""
    if model.imputed and is_instance(table, "pandas", "DataFrame"):
        names = {model.columns[k].name for k, _ in model.imputed if k in model.used_columns}
        for name, cells in table.items():
            if name in names and cells.dtype == object and any(cell is None for cell in cells):
                raise unfilled_none(name)


def predict_table(model: Any, table: Any, keep_columns: Sequence[str] = ()) -> Any:
    """Score a table in batches, and keep each row's key beside its results.

    The table is read as the result is, so memory does not grow with the rows. Of a table in memory,
    the kept columns are converted to Arrow whole. This needs pyarrow.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this package, which may be :ref:`wrapped <wrapped>`.
    table : table of shape (n_samples, n_features)
        Any table that ``predict`` takes, lazy or in memory, with the raw columns.
    keep_columns : sequence of str, default=()
        Columns to pass through, such as a key. The model may read them too. Columns without
        names are ``x0``, ``x1`` and so on.

    Returns
    -------
    pyarrow.RecordBatchReader
        The kept columns, and those of :func:`skdssgp.export.to_sql`: ``prediction``,
        ``proba_<label>`` for each class and, with two classes, ``score``, which is the decision
        function. A scorecard also has its total ``points``, and a regressor has only
        ``prediction``. It can be read once; close it if you stop early. A warning about unseen
        categories comes with its end.

    Raises
    ------
    ValueError
        If a kept column is not in the table, is listed twice, or has the name of a result.
    """
    pa = require("pyarrow", "parquet")
    from .._data.streams.keyed import keyed_results

    estimator, fitted = unwrap(model)
    kept = checked_names("keep_columns", keep_columns)
    names = _result_names(fitted)
    if repeated := sorted({name for name in kept if kept.count(name) > 1}):
        raise ValueError(f"keep_columns has {listing(repeated)} more than once.")
    if clashes := [name for name in kept if name in names]:
        raise ValueError(
            f"keep_columns has {listing(clashes)}, which is the name of a result. Rename it."
        )
    _check_imputed_cells(fitted, table)
    classes = None if fitted.link.is_regression else pa.array(estimator.classes_)
    function = partial(results_of, Predictor(fitted))
    computation = Computation(fitted, fitted.used_columns, type(estimator).__name__, function)
    parts = (
        pa.table([*keys, *_result_columns(fitted, classes, results)], [*kept, *names])
        for keys, results in keyed_results(table, computation, kept)
    )
    # The first batch gives the types, and raises most errors here and not in the reader's consumer.
    first = next(parts)
    batches = (batch for part in chain([first], parts) for batch in part.to_batches())
    reader = pa.RecordBatchReader.from_batches(first.schema, batches)
    # Closing that reader would leave the query open, and DuckDB's connection busy.
    return pa.RecordBatchReader.from_stream(reader)

"""A sum of terms as one page for those who must approve it."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._data import open_source
from .._estimators.wrappers.unwrapping import Unwrapped, unwrap_sum
from .._formula.effects import FormulaByColumn
from .._formula.graph import Node, columns_under
from .._formula.notation import Notation
from .._formula.text import decision_rule, write_text
from .._glm.losses.links import probabilities
from .._model.constraints import TURN_NAMES
from .._model.model import Model
from .._utils.memory import chunks
from .._utils.versions import versions
from ..monitor._drift import drift_tables
from ..monitor._metrics import flagged_rows
from ..monitor._performance import metric_tables
from ..monitor._scan import Scan
from ._html_classes import ClassReport
from ._html_drift import drift_by_segment, drift_table
from ._html_figures import effect_charts, line_chart
from ._html_formula import FormulaTables, points_tables
from ._html_markup import NumberCell, group, number, page, paragraph, percent, table
from ._html_metrics import interval_table, metrics_by_segment
from ._html_rows import ReportRows
from ._html_values import ValueReport

MAX_EFFECTS = 24
# The estimator's repr is cut at this many characters.
_MAX_REPR = 4000


def _summary(
    model: Model, rows: ReportRows, measures: Iterable[tuple[str, NumberCell]]
) -> Iterator[str]:
    sizes = [("Columns read", NumberCell(f"{len(model.used_columns)} of {len(model.columns)}"))]
    if card := model.card:
        sizes.append(("Bins", number(sum(len(bins) for bins, _ in card.characteristics))))
        sizes.append(("Total points", NumberCell(f"{card.totals[0]} to {card.totals[-1]}")))
    else:
        sizes += [("Terms", number(model.n_terms)), ("Instructions", number(model.n_instructions))]
    counts = [("Rows", number(rows.table.n_rows))]
    if (rows.weights != 1).any():
        counts.append(("Their weight, by which all is measured", number(rows.weights.sum())))
    sentences = decision_rule(model, "score")
    if model.classes != tuple(sorted(model.classes)):
        sentences.append("The estimator's decision function and its exports give minus this score.")
    yield paragraph(" ".join(sentences))
    measured = table([*counts, *measures], caption="On the rows of this report")
    yield group("columns", [measured, table(sizes, caption="The model")])


def _effects(formula: FormulaByColumn, rows: ReportRows) -> Iterator[str]:
    sizes = dict.fromkeys(formula.model.used_columns, 0.0)
    for part, share in formula.shares.items():
        for k in columns_under(part) if isinstance(part, Node) else [part]:
            sizes[k] += share
    shown = sorted(sizes, key=lambda k: -sizes[k])[:MAX_EFFECTS]
    if shown:
        which = "each column" if len(shown) == len(sizes) else f"each of {len(shown)} main columns"
        yield paragraph(
            f"How far {which} moves the score from its mean, with its interactions, on one scale. "
            "Any faint dots are single rows, and the grey bars show where the rows lie."
        )
        yield group("figures", effect_charts(formula.model, rows, shown))


def _constraints(model: Model) -> str:
    constraints = model.constraints
    notation = Notation(model.columns, [], {})

    def names(indices: Iterable[int]) -> str:
        return ", ".join(model.columns[k].name for k in indices)

    # A card's points fall as its score rises.
    subject = "The risk" if model.card else "The score"
    rows: list[tuple[str, Any]] = [
        (f"{subject} never falls as these grow", names(constraints.rising)),
        (f"{subject} never rises as these grow", names(constraints.falling)),
    ]
    for k, value, sign in constraints.turns:
        column = model.columns[k]
        turn = column.at_rank(value) if column.order else notation.cell(value, column.kind)
        rows.append((f"{subject} has one {TURN_NAMES[sign]} in {column.name}, at", turn))
    for k, value in constraints.special_codes:
        column = model.columns[k]
        code = notation.cell(value, column.kind)
        rows.append((f"A special code of {column.name}, outside its order", code))
    rows.append(("Most columns in a term", constraints.max_columns))
    rows += [("Columns that may share a term", names(allowed)) for allowed in constraints.groups]
    rows.append(("Most terms", constraints.max_terms))
    if constraints.min_support > 1:
        rows.append(("Fewest rows on either side of a condition", constraints.min_support))
    stated = [row for row in rows if row[1]]
    return table(stated) if stated else paragraph("None.")


def _front(estimator: Any) -> Iterator[str]:
    front = getattr(estimator, "front_", None)
    if front and np.isfinite(front[estimator._front_loss]).any():
        lines = {"": (front["n_instructions"], front[estimator._front_loss])}
        labels = "instructions", estimator._loss_name()
        yield paragraph("The loss that the fit measured for its models of other sizes.")
        yield group("figures", [line_chart("Loss against size", labels, lines, has_markers=True)])


def _digest(model: Model, rows: ReportRows) -> str:
    """Return a hash of the labels, the cells that the model reads, and any weights."""
    digest = hashlib.sha256(rows.y.astype("<f8").tobytes())
    used = np.array(model.used_columns, np.int64)
    for chunk in chunks(rows.table.n_rows, len(used)):
        cells = rows.table.cells(np.arange(chunk.start, chunk.stop), used)
        # NaN and zero each have several patterns of bits, which must give one hash.
        cells = np.where(np.isnan(cells), np.nan, cells + 0.0)
        digest.update(cells.astype("<f8").tobytes())
    if (rows.weights != 1).any():
        digest.update(rows.weights.astype("<f8").tobytes())
    return digest.hexdigest()


def _origin(unwrapped: Unwrapped, rows: ReportRows) -> list[tuple[str, Any]]:
    estimator, model = unwrapped
    text = write_text(model, with_ranking=False).encode(errors="backslashreplace")
    fitted = estimator._state.provenance or {"Training": "not recorded in this model"}
    return [
        ("SHA-256 of this report's rows", _digest(model, rows)),
        ("SHA-256 of the formula's text", hashlib.sha256(text).hexdigest()),
        ("Columns given to the fit", ", ".join(column.name for column in model.columns)),
        ("Estimator", " ".join(estimator.__repr__(N_CHAR_MAX=_MAX_REPR).split())),
        *((f"Fit: {name}", value) for name, value in fitted.items()),
        ("This report: skdssgp", versions()["skdssgp"]),
    ]


def _unlabelled_measures(model: Model, rows: ReportRows) -> Iterator[tuple[str, NumberCell]]:
    if model.link.is_regression:
        yield "Mean prediction", number(rows.mean(rows.results))
    elif model.event is not None:
        yield "Mean probability", percent(rows.mean(probabilities(rows.results)[:, model.event]))
        yield "Alert rate", percent(rows.mean(flagged_rows(model, rows.results)))


def _segments(scan: Scan, has_labels: bool) -> Iterator[str]:
    if has_labels:
        yield paragraph("Each segment is measured on its own, with an interval of 95%.")
        yield from metrics_by_segment(scan.segment_name, metric_tables(scan))
    if any(scan.models[0].quantiles):
        yield from drift_by_segment(scan.segment_name, drift_tables(scan))


def to_html(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    by: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    title: str = "Model report",
) -> str:
    """Write one page with all that a committee needs to judge a model, on screen or on paper.

    It has the model as tables, the effects of up to 24 columns, its loss, ranking and calibration
    on the given rows, and how far those have moved from training; see :ref:`report`. It loads
    nothing and runs no script. Writing it needs matplotlib.

    Parameters
    ----------
    model : estimator
        A fitted :ref:`sum of terms <additive_model>`, which may be :ref:`wrapped <wrapped>`.
    X : table of shape (n_samples, n_features)
        The rows to measure and draw on; best those that the fit has not seen.
    y : array-like of shape (n_samples,) or str, default=None
        Their labels or values, or the name of their column. Without them, the page has all that
        needs none, such as the drift.
    by : array-like of shape (n_samples,) or str, default=None
        Each row's period or segment, or the name of that column. Each gets its metrics and drift.
    sample_weight : array-like of shape (n_samples,), default=None
        Their weights, such as exposures. Every measure, rate and distribution follows them.
    groups : array-like of shape (n_samples,) or str, default=None
        A label for each row's group, which the intervals allow for, or the name of their column.
    title : str, default="Model report"
        The heading.

    Returns
    -------
    str
        The page, in ASCII.
    """
    unwrapped = unwrap_sum(model, "to_html")
    fitted = unwrapped.model.for_event("The report")
    open_source(X)  # This refuses a lazy table.
    labels = {} if y is None else {"y": y, "groups": groups}
    scan = Scan([unwrapped], X, by=by, sample_weight=sample_weight, **labels)
    whole = scan.without_segments()
    rows = ReportRows.of(scan)
    measures = _unlabelled_measures(unwrapped.model, rows)
    quality: dict[str, Iterator[str]] = {}
    if labels:
        metrics = metric_tables(whole)[None]
        values = dict(zip(metrics["metric"], metrics["value"], strict=True))
        report_type = ValueReport if fitted.link.is_regression else ClassReport
        report = report_type(whole, values)
        measures = report.measures()
        quality = report.sections() | {"Intervals": interval_table(metrics)}
    formula = None if fitted.card else FormulaByColumn(fitted, side_by_side=True)
    sections: dict[str, Iterable[str]] = {
        "Summary": _summary(fitted, rows, measures),
        "Constraints": [_constraints(fitted)],
        "Points": points_tables(fitted, fitted.card, rows) if fitted.card else (),
        **quality,
        "By segment": _segments(scan, has_labels=bool(labels)) if scan.has_segments else (),
        "Drift": drift_table(drift_tables(whole)[None]) if any(fitted.quantiles) else (),
        "Effects": _effects(formula, rows) if formula else (),
        "Formula": FormulaTables(formula).elements() if formula else (),
        "Front": _front(unwrapped.estimator),
        "Data and versions": [table(_origin(unwrapped, rows))],
    }
    return page(title, sections)

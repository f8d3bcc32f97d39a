"""A sum of terms as one page for those who must approve it."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._estimators.wrappers.unwrapping import LabelledTable, Unwrapped, unwrap_sum
from .._formula.effects import FormulaByColumn
from .._formula.graph import Node, columns_under
from .._formula.notation import Notation
from .._formula.text import decision_rule, write_text
from .._model.constraints import TURN_NAMES
from .._model.model import Model
from .._utils.memory import chunks
from .._utils.versions import versions
from ._html_classes import ClassReport
from ._html_drift import drift
from ._html_figures import effect_charts, line_chart
from ._html_formula import formula_tables, points_tables
from ._html_markup import Number, group, number, page, paragraph, table
from ._html_values import ValueReport

MAX_EFFECTS = 24


def _summary(
    model: Model, rows: LabelledTable, measures: Iterable[tuple[str, Number]]
) -> Iterator[str]:
    sizes = [("Columns read", Number(f"{len(model.used_columns)} of {len(model.columns)}"))]
    if card := model.card:
        sizes.append(("Bins", number(sum(len(bins) for bins, _ in card.characteristics))))
        sizes.append(("Total points", Number(f"{card.totals[0]} to {card.totals[-1]}")))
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


def _effects(formula: FormulaByColumn, rows: LabelledTable) -> Iterator[str]:
    sizes = dict.fromkeys(formula.model.used_columns, 0.0)
    for part, share in formula.shares.items():
        for k in columns_under(part) if isinstance(part, Node) else [part]:
            sizes[k] += share
    if shown := sorted(sizes, key=lambda k: -sizes[k])[:MAX_EFFECTS]:
        which = "each column" if len(shown) == len(sizes) else f"each of {len(shown)} main columns"
        yield paragraph(
            f"How far {which} moves the score from its mean, with its interactions, on one scale. "
            "Any faint dots are single rows, and the grey bars show where the rows lie."
        )
        yield group("figures", effect_charts(formula.model, rows, shown))


def _constraints(model: Model) -> str:
    limits, notation = model.constraints, Notation(model.columns, [], {})

    def names(indices: Iterable[int]) -> str:
        return ", ".join(model.columns[k].name for k in indices)

    # A card's points fall as its score rises.
    subject = "The risk" if model.card else "The score"
    rows = [
        (f"{subject} never falls as these grow", names(limits.rising)),
        (f"{subject} never rises as these grow", names(limits.falling)),
        *(
            (
                f"{subject} has one {TURN_NAMES[sign]} in {names([k])}, at",
                notation.cell(value, model.columns[k].kind),
            )
            for k, value, sign in limits.turns
        ),
        *(
            (
                f"A special code of {names([k])}, outside its order",
                notation.cell(value, model.columns[k].kind),
            )
            for k, value in limits.special_codes
        ),
        ("Most columns in a term", limits.max_columns),
        *(("Columns that may share a term", names(group)) for group in limits.groups),
        ("Most terms", limits.max_terms),
        (
            "Fewest rows on either side of a condition",
            limits.min_support > 1 and limits.min_support,
        ),
    ]
    stated = [row for row in rows if row[1]]
    return table(stated) if stated else paragraph("None.")


def _front(estimator: Any) -> Iterator[str]:
    if front := getattr(estimator, "front_", None):
        lines = {"": (front["n_instructions"], front[estimator._front_loss])}
        labels = "instructions", estimator._loss_name()
        yield paragraph("The loss that the fit measured for each smaller model inside this one.")
        yield group("figures", [line_chart("Loss against size", labels, lines, has_markers=True)])


def _digest(model: Model, rows: LabelledTable) -> str:
    digest = hashlib.sha256(rows.y.astype("<f8").tobytes())
    used = np.array(model.used_columns, np.int64)
    for chunk in chunks(rows.table.n_rows, len(used)):
        cells = rows.table.cells(np.arange(chunk.start, chunk.stop), used)
        digest.update(np.where(np.isnan(cells), np.nan, cells + 0.0).astype("<f8").tobytes())
    if (rows.weights != 1).any():
        digest.update(rows.weights.astype("<f8").tobytes())
    return digest.hexdigest()


def _origin(unwrapped: Unwrapped, rows: LabelledTable) -> list[tuple[str, Any]]:
    estimator, model = unwrapped.estimator, unwrapped.model
    text = write_text(model, with_ranking=False).encode(errors="backslashreplace")
    fitted = estimator._state.provenance or {"Training": "not recorded in this model"}
    return [
        ("SHA-256 of this report's rows", _digest(model, rows)),
        ("SHA-256 of the formula's text", hashlib.sha256(text).hexdigest()),
        ("Columns given to the fit", ", ".join(column.name for column in model.columns)),
        ("Estimator", " ".join(estimator.__repr__(N_CHAR_MAX=4000).split())),
        *((f"Fit: {name}", value) for name, value in fitted.items()),
        ("This report: skdssgp", versions()["skdssgp"]),
    ]


def to_html(
    model: Any, X: Any, y: Any, *, sample_weight: Any = None, title: str = "Model report"
) -> str:
    """Write one page with all that a committee needs to judge a model, on screen or on paper.

    It has the model as tables, the effects of up to 24 columns, its loss, ranking and calibration
    on the given rows, and how far those have moved from training; see :ref:`report`. It loads
    nothing and runs no script. Writing it needs matplotlib.

    Parameters
    ----------
    model : estimator
        A fitted :term:`sum of terms`, which may be :ref:`wrapped <wrapped>`.
    X : table of shape (n_samples, n_features)
        The rows to measure and draw on; best those that the fit has not seen.
    y : array-like of shape (n_samples,)
        Their labels or values.
    sample_weight : array-like of shape (n_samples,), default=None
        Their weights, such as exposures. Every measure, rate and distribution follows them.
    title : str, default="Model report"
        The heading.

    Returns
    -------
    str
        The page, in ASCII.
    """
    exported = unwrap_sum(model, "to_html")
    unwrapped = exported.for_event("The report")
    estimator, own = unwrapped.estimator, unwrapped.model
    rows = unwrapped.read_labelled(X, y, sample_weight)
    report = ValueReport(estimator, own, rows) if own.link.is_regression else ClassReport(own, rows)
    formula = None if own.card else FormulaByColumn(own, side_by_side=True)
    sections: dict[str, Iterable[str]] = {
        "Summary": _summary(own, rows, report.measures()),
        "Constraints": [_constraints(own)],
        "Points": points_tables(own, own.card, rows) if own.card else (),
        **report.sections(),
        "Drift": drift(own, rows),
        "Effects": _effects(formula, rows) if formula else (),
        "Formula": formula_tables(formula) if formula else (),
        "Front": _front(estimator),
        "Data and versions": [table(_origin(exported, rows))],
    }
    return page(title, sections)

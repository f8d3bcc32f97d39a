"""Bringing a stored fit of an older format version up to the current one."""

from typing import Any

from ..._model.model import MAX_LOG
from .lineages import lineage_of_terms
from .values import StoredValue


def _contents(value: StoredValue) -> list[Any]:
    return [item.content for item in value.items()]


def _with_summary_field(scorer: StoredValue, default: Any) -> dict[str, Any]:
    """Return a stored decision function with one more field in the summary of each term."""
    summaries = [[*_contents(row), default] for row in scorer["summaries"].items()]
    return scorer.with_fields(summaries=summaries)


def _column_kind(column: StoredValue, is_named: bool) -> str:
    """Return the kind of a column of version 1."""
    categories = column["categories"].content
    if type(categories) is list:
        # Version 1 lost the type of a column with no categories. In a frame, it is an identifier.
        is_text = type(categories[0]) is str if categories else is_named
        if is_text:
            return "text"
    return "boolean" if column["boolean"].flag() else "number"


def _with_shares(holder: StoredValue) -> dict[str, Any]:
    features = [
        feature.with_fields(shares=[]) if feature["kind"].content == "category" else feature.content
        for feature in holder["features"].items()
    ]
    return holder.with_fields(features=features)


def _from_version_1(fit: StoredValue) -> dict[str, Any]:
    """Version 2 gave columns a kind, and category features their shares."""
    is_named = fit["named"].flag()
    columns = fit["columns"].items()
    return fit.with_fields(
        naming="names" if is_named else "none",
        columns=[column.with_fields(kind=_column_kind(column, is_named)) for column in columns],
        scorers=[_with_shares(scorer) for scorer in fit["scorers"].items()],
        lineages=[_with_shares(lineage) for lineage in fit["lineages"].items()],
    )


def _from_version_2(fit: StoredValue) -> dict[str, Any]:
    """Version 3 added regressors, and classes that share their programs."""
    return fit.with_fields(
        link="logit" if len(fit["classes"].items()) == 2 else "softmax",
        shared=False,
        stages=[
            stage.with_fields(loss=stage["log_loss"].content) for stage in fit["stages"].items()
        ],
    )


def _from_version_3(fit: StoredValue) -> dict[str, Any]:
    """Version 4 added a boosted model's constraints, and what it keeps of its training rows."""
    return fit.with_fields(
        scorers=[scorer.with_fields(summaries=[]) for scorer in fit["scorers"].items()],
        constraints={
            "rising": [],
            "falling": [],
            "groups": [],
            "max_columns": None,
            "max_terms": None,
            "min_support": 1,
        },
        quantiles=[],
        provenance=[],
    )


def _from_version_4(fit: StoredValue) -> dict[str, Any]:
    """Version 5 added the offset, and the cap on the predictions of a log link."""
    return fit.with_fields(has_offset=False, max_score=MAX_LOG)


def _from_version_5(fit: StoredValue) -> dict[str, Any]:
    """Version 6 added the number of rows that the fit learnt from."""
    return fit.with_fields(n_rows=None)


def _from_version_6(fit: StoredValue) -> dict[str, Any]:
    """Version 7 added scorecards, turns, special codes, terms' means and populations.

    It also says whether a model is a sum of terms. Before, only boosted models were.
    """

    return fit.with_fields(
        is_sum_of_terms=bool(fit["stages"].items()),
        card=None,
        front=[],
        population={"lineage": 0, "programs": [], "fitness": []},
        constraints=fit["constraints"].with_fields(turns=[], special_codes=[]),
        scorers=[_with_summary_field(scorer, default=None) for scorer in fit["scorers"].items()],
    )


def _as_one_stage(fit: StoredValue) -> dict[str, Any]:
    """Return a sum of terms as a stage, whose loss and error were never measured."""
    return {
        "weights": [
            [scorer["bias"].content, *_contents(scorer["weights"])]
            for scorer in fit["scorers"].items()
        ],
        "loss": None,
        "error": None,
        "importances": fit["importances"].content,
        "bands": None,
    }


def _lineages_of_version_8(lineages: list[StoredValue], is_sum: bool) -> list[dict[str, Any]]:
    if is_sum and len(lineages) > 1:
        # Each class of a boosted model once had terms of its own.
        return [lineage_of_terms(lineages, hold_sums=False)]
    if is_sum:
        return [lineage.with_fields(chain=None) for lineage in lineages]
    chains = []
    for lineage in lineages:
        chain = {name: lineage[name].content for name in ("survivors", "end", "loss")}
        chains.append(lineage.with_fields(chain=chain))
    terms = lineage_of_terms(lineages, hold_sums=True)
    return [*chains, terms] if terms["programs"] else chains


def _from_version_7(fit: StoredValue) -> dict[str, Any]:
    """Version 8 gave every classifier's sum of terms its stages, and one lineage of its terms.

    It also says which terms the search has found, which lineages are chains of layers, and
    which class is the event. Terms have a fingerprint, scores have bands, categories an order,
    and formulas a description.
    """
    is_sum = fit["is_sum_of_terms"].flag()
    scorers = fit["scorers"].items()
    stages = [stage.with_fields(bands=None) for stage in fit["stages"].items()]
    n_given = 0
    if stages:
        # The smallest stage has the intercept and the given terms.
        smallest = fit["stages"].items()[0]["weights"].items(least=1)[0]
        n_given = len(smallest.items(least=1)) - 1
    elif is_sum and fit["card"].is_null and not fit["front"].items():
        stages = [_as_one_stage(fit)]
    n_terms = sum(len(scorer["programs"].items()) for scorer in scorers)
    return fit.with_fields(
        lineages=_lineages_of_version_8(fit["lineages"].items(), is_sum),
        columns=[column.with_fields(order=[]) for column in fit["columns"].items()],
        bands=None,
        stages=stages,
        found=[n_given, n_terms] if stages else [0, 0],
        event=1 if len(fit["classes"].items()) == 2 else None,
        scorers=[_with_summary_field(scorer, default=[]) for scorer in scorers],
        front=[
            formula.with_fields(
                scorer=_with_summary_field(formula["scorer"], default=[]),
                bands=None,
                description=None,
            )
            for formula in fit["front"].items()
        ],
    )


_STEPS = [
    _from_version_1,
    _from_version_2,
    _from_version_3,
    _from_version_4,
    _from_version_5,
    _from_version_6,
    _from_version_7,
]


def migrated(fit: StoredValue, version: int) -> StoredValue:
    """Return a stored fit in the current format."""
    for step in _STEPS[version - 1 :]:
        fit = StoredValue(step(fit), fit.path)
    return fit

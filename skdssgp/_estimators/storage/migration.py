"""Bringing a stored fit of an older format version up to the current one."""

from typing import Any

from ..._model.model import MAX_LOG
from .lineages import lineage_of_terms
from .values import StoredValue


def _from_version_1(fit: StoredValue) -> dict[str, Any]:
    """Version 2 gave columns a kind, and category features their shares."""
    named = fit["named"].flag()

    def column(value: StoredValue) -> dict[str, Any]:
        categories = value["categories"].content
        # Version 1 lost the type of a column with no categories. In a frame, it is an identifier.
        is_text = type(categories) is list and (type(categories[0]) is str if categories else named)
        kind = "text" if is_text else "boolean" if value["boolean"].flag() else "number"
        return value.content | {"kind": kind}

    def with_shares(holder: StoredValue) -> dict[str, Any]:
        features = [
            f.content | {"shares": []} if f["kind"].content == "category" else f.content
            for f in holder["features"].items()
        ]
        return holder.content | {"features": features}

    return fit.content | {
        "naming": "names" if named else "none",
        "columns": [column(value) for value in fit["columns"].items()],
        "scorers": [with_shares(value) for value in fit["scorers"].items()],
        "lineages": [with_shares(value) for value in fit["lineages"].items()],
    }


def _from_version_2(fit: StoredValue) -> dict[str, Any]:
    """Version 3 added regressors, and classes that share their programs."""
    stages = [
        stage.content | {"loss": stage["log_loss"].content} for stage in fit["stages"].items()
    ]
    link = "logit" if len(fit["classes"].items()) == 2 else "softmax"
    return fit.content | {"link": link, "shared": False, "stages": stages}


def _from_version_3(fit: StoredValue) -> dict[str, Any]:
    """Version 4 added a boosted model's constraints, and what it keeps of its training rows."""
    scorers = [value.with_fields(summaries=[]) for value in fit["scorers"].items()]
    free: dict[str, Any] = {
        "rising": [],
        "falling": [],
        "groups": [],
        "max_columns": None,
        "max_terms": None,
    }
    constraints = free | {"min_support": 1}
    return fit.with_fields(scorers=scorers, constraints=constraints, quantiles=[], provenance=[])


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

    def with_means(scorer: StoredValue) -> dict[str, Any]:
        summaries = [
            [*(x.content for x in row.items()), None] for row in scorer["summaries"].items()
        ]
        return scorer.with_fields(summaries=summaries)

    constraints = fit["constraints"].with_fields(turns=[], special_codes=[])
    return fit.with_fields(
        is_sum_of_terms=bool(fit["stages"].items()),
        card=None,
        front=[],
        population={"lineage": 0, "programs": [], "fitness": []},
        constraints=constraints,
        scorers=[with_means(value) for value in fit["scorers"].items()],
    )


def _as_one_stage(fit: StoredValue) -> dict[str, Any]:
    """Return a sum of terms as a stage, whose loss and error were never measured."""
    weights = [
        [scorer["bias"].content, *(weight.content for weight in scorer["weights"].items())]
        for scorer in fit["scorers"].items()
    ]
    importances = fit["importances"].content
    return {"weights": weights, "loss": None, "error": None, "importances": importances}


def _from_version_7(fit: StoredValue) -> dict[str, Any]:
    """Version 8 gave every classifier's sum of terms its stages, and one lineage of its terms.

    It also says which terms the search has found, which lineages are chains of layers, and
    which class is the event. Terms have a fingerprint, scores have bands, categories an order,
    and formulas a description.
    """

    def with_fingerprints(scorer: StoredValue) -> dict[str, Any]:
        rows = scorer["summaries"].items()
        return scorer.with_fields(
            summaries=[[*(x.content for x in row.items()), []] for row in rows]
        )

    is_sum = fit["is_sum_of_terms"].flag()
    old = fit["lineages"].items()

    def with_chain(lineage: StoredValue) -> dict[str, Any]:
        chain = {name: lineage[name].content for name in ("survivors", "end", "loss")}
        return lineage.with_fields(chain=None if is_sum else chain)

    lineages = [*map(with_chain, old)]
    if not is_sum:
        terms = lineage_of_terms(old, hold_sums=True)
        lineages += [terms] if terms["programs"] else []
    elif len(old) > 1:
        # Each class of a boosted model once had terms of its own.
        lineages = [lineage_of_terms(old, hold_sums=False)]
    stages = [stage.with_fields() for stage in fit["stages"].items()]
    n_given = 0
    if stages:
        n_given = len(fit["stages"].items()[0]["weights"].items(1)[0].items(1)) - 1
    elif is_sum and fit["card"].content is None and not fit["front"].items():
        stages = [_as_one_stage(fit)]
    n_terms = sum(len(scorer["programs"].items()) for scorer in fit["scorers"].items())
    found = [n_given, n_terms] if stages else [0, 0]
    return fit.with_fields(
        lineages=lineages,
        columns=[column.with_fields(order=[]) for column in fit["columns"].items()],
        bands=None,
        stages=[stage | {"bands": None} for stage in stages],
        found=found,
        event=1 if len(fit["classes"].items()) == 2 else None,
        scorers=[with_fingerprints(scorer) for scorer in fit["scorers"].items()],
        front=[
            formula.with_fields(
                scorer=with_fingerprints(formula["scorer"]), bands=None, description=None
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

"""The steps of a query that find each row's reasons."""

from .._formula.attribution import Attribution
from .._formula.details import IS, MISSING, UNSEEN, reason_texts
from .._model.features import Column
from ._sql_steps import SQLExpression, Steps, derived


def _named_detail(
    steps: Steps, k: int, column: Column, texts: list[str], place: SQLExpression | None
) -> SQLExpression:
    """Return the one of a numeric column's texts that is in this place, or tell of a category."""
    quoted = steps.dialect.text
    if place:
        cases = "".join(f" WHEN {n} THEN {quoted(own)}" for n, own in enumerate(texts))
        text = derived(f"CASE {place.text}{cases} END", [place])
    else:
        # DuckDB takes minutes over a CASE with a branch for each of some thousand categories.
        category = steps.category(k, MISSING, UNSEEN)
        text = derived(f"{quoted(IS.format(column.name))} || {category.text}", [category])
    return steps.name([text], [f"detail_{k}"])[0]


def _parts_and_labels(
    steps: Steps, attribution: Attribution, detail: bool
) -> tuple[dict[int, SQLExpression], list[SQLExpression]]:
    """Return each column's contribution, and what stands for it as a reason."""
    columns = attribution.model.columns
    parts = attribution.of_predicted(attribution.parts)
    texts, places = reason_texts(attribution, detail)
    places = {k: own for k, own in places.items() if detail and columns[k].categories is None}
    # A column's two nodes read the same parts, so they are written together.
    roots = [own[k] for k in parts for own in (parts, places) if k in own]
    written = dict(zip(roots, steps.write_named(roots), strict=True))
    labels = [
        _named_detail(steps, k, columns[k], texts[k], written[places[k]] if k in places else None)
        if detail
        else SQLExpression(steps.dialect.text(*texts[k]))
        for k in parts
    ]
    return {k: written[part] for k, part in parts.items()}, labels


def write_reasons(
    steps: Steps, attribution: Attribution, n: int, detail: bool
) -> list[SQLExpression]:
    """Return the texts of the ``n`` columns with the largest positive contributions, or NULL."""
    dialect = steps.dialect
    (parts, labels) = _parts_and_labels(steps, attribution, detail)
    values = [*parts.values()]
    noise = dialect.number(attribution.noise)
    reasons = []
    for r in range(1, min(n, len(parts)) + 1):
        values = steps.name(values, [f"part_{r}_{k}" for k in parts])
        (top,) = steps.name(
            [derived(dialect.largest([v.text for v in values]), values)], [f"top_{r}"]
        )
        cases = "".join(
            f" WHEN {v.text} THEN {label.text}" for v, label in zip(values, labels, strict=True)
        )
        text = f"CASE WHEN {top.text} > {noise} THEN CASE {top.text}{cases} END END"
        reasons += steps.name([derived(text, [top, *values, *labels])], [f"reason_{r}"])
        values = [
            derived(
                f"CASE WHEN reason_{r} = {label.text} THEN {dialect.number(0)} ELSE {v.text} END",
                [v, label, reasons[-1]],
            )
            for v, label in zip(values, labels, strict=True)
        ]
    rest = [f"reason_{r + 1}" for r in range(len(reasons), n)]
    return reasons + steps.name([SQLExpression("CAST(NULL AS TEXT)")] * len(rest), rest)

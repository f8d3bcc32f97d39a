"""The steps of a query that find each row's reasons."""

from .._formula.attribution import Attribution
from .._formula.details import IS, MISSING, UNSEEN, reason_texts
from .._model.features import Column
from ._sql_steps import SQLExpression, SQLSteps, derived


def _named_detail(
    steps: SQLSteps, k: int, column: Column, texts: list[str], place: SQLExpression | None
) -> SQLExpression:
    """Return a column's detailed reason: the text at ``place``, or without one its category."""
    quoted = steps.dialect.text
    if place:
        cases = "".join(f" WHEN {n} THEN {quoted(reason)}" for n, reason in enumerate(texts))
        text = derived(f"CASE {place.text}{cases} END", [place])
    else:
        # DuckDB takes minutes over a CASE with a branch for each of some thousand categories.
        category = steps.category(k, MISSING, UNSEEN)
        text = derived(f"{quoted(IS.format(column.name))} || {category.text}", [category])
    return steps.name_one(text, f"detail_{k}")


def _parts_and_labels(
    steps: SQLSteps, attribution: Attribution, detail: bool
) -> tuple[dict[int, SQLExpression], list[SQLExpression]]:
    """Return each column's contribution, and what stands for it as a reason."""
    columns = attribution.model.columns
    parts = attribution.of_predicted(attribution.parts)
    texts, places = reason_texts(attribution, detail)
    places = {k: places[k] for k in places if detail and columns[k].categories is None}
    # A column's two nodes read the same parts, so they are written together.
    roots = [nodes[k] for k in parts for nodes in (parts, places) if k in nodes]
    written = dict(zip(roots, steps.write_named(roots), strict=True))
    labels = []
    for k in parts:
        if detail:
            place = written[places[k]] if k in places else None
            labels.append(_named_detail(steps, k, columns[k], texts=texts[k], place=place))
        else:
            labels.append(SQLExpression(steps.dialect.text(texts[k][0])))
    return {k: written[part] for k, part in parts.items()}, labels


def write_reasons(
    steps: SQLSteps, attribution: Attribution, n: int, detail: bool
) -> list[SQLExpression]:
    """Return the texts of the ``n`` columns with the largest positive contributions, or NULL."""
    dialect = steps.dialect
    parts, labels = _parts_and_labels(steps, attribution, detail)
    values = list(parts.values())
    noise = dialect.number(attribution.noise)
    zero = dialect.number(0)
    reasons = []
    for rank in range(1, min(n, len(parts)) + 1):
        values = steps.name(values, [f"part_{rank}_{k}" for k in parts])
        largest = derived(dialect.largest([value.text for value in values]), values)
        top = steps.name_one(largest, f"top_{rank}")
        cases = "".join(
            f" WHEN {value.text} THEN {label.text}"
            for value, label in zip(values, labels, strict=True)
        )
        text = f"CASE WHEN {top.text} > {noise} THEN CASE {top.text}{cases} END END"
        reasons.append(steps.name_one(derived(text, [top, *values, *labels]), f"reason_{rank}"))
        # The column that is this reason cannot be a later one.
        values = [
            derived(
                f"CASE WHEN reason_{rank} = {label.text} THEN {zero} ELSE {value.text} END",
                [value, label, reasons[-1]],
            )
            for value, label in zip(values, labels, strict=True)
        ]
    rest = [f"reason_{rank + 1}" for rank in range(len(reasons), n)]
    return reasons + steps.name([SQLExpression("CAST(NULL AS TEXT)")] * len(rest), rest)

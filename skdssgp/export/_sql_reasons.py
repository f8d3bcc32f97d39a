"""The steps of a query that find each row's reasons."""

from .._formula.attribution import Attribution
from .._formula.details import IS, MISSING, UNSEEN, reason_texts
from ._sql_steps import Expression, Steps, derived


def _reason_texts(
    steps: Steps, attribution: Attribution, detail: bool, max_repeated: int
) -> list[Expression]:
    """Return what stands for each column as a reason: its name, or its named detail."""
    texts, places = reason_texts(attribution, detail)
    columns, quoted, labels = attribution.model.columns, steps.dialect.text, []
    for k, place in places.items():
        if not detail:
            labels.append(Expression(quoted(*texts[k])))
            continue
        if columns[k].categories is None:
            (read,) = steps.write([place], max_repeated)
            cases = "".join(f" WHEN {n} THEN {quoted(own)}" for n, own in enumerate(texts[k]))
            text = f"CASE {read.text}{cases} END"
        else:
            # DuckDB takes minutes over a CASE with a branch for each of some thousand categories.
            read = steps.category(k, MISSING, UNSEEN)
            text = f"{quoted(IS.format(columns[k].name))} || {read.text}"
        labels += steps.name([derived(text, [read])], [f"detail_{k}"])
    return labels


def write_reasons(
    steps: Steps, attribution: Attribution, n: int, detail: bool, max_repeated: int
) -> list[Expression]:
    """Return the texts of the ``n`` columns with the largest positive contributions, or NULL."""
    dialect, parts = steps.dialect, attribution.of_predicted(attribution.parts)
    values = steps.write([*parts.values()], max_repeated)
    labels, noise = (
        _reason_texts(steps, attribution, detail, max_repeated),
        dialect.number(attribution.noise),
    )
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
    return reasons + steps.name([Expression("CAST(NULL AS TEXT)")] * len(rest), rest)

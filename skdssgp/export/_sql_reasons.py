"""The steps of a query that find each row's reasons."""

from .._formula.attribution import Attribution
from .._formula.details import reason_texts
from ._sql_steps import Expression, Steps, derived


def _reason_texts(
    steps: Steps, attribution: Attribution, detail: bool, max_repeated: int
) -> list[Expression]:
    """Return what stands for each column as a reason: its name, or its named detail."""
    texts, places = reason_texts(attribution, detail)
    labels = []
    for k, place in zip(places, steps.write([*places.values()], max_repeated), strict=True):
        if len(listed := [*map(steps.dialect.text, texts[k])]) == 1:
            labels.append(Expression(listed[0]))
        else:
            cases = "".join(f" WHEN {number} THEN {text}" for number, text in enumerate(listed))
            labels += steps.name(
                [derived(f"CASE {place.text}{cases} END", [place])], [f"detail_{k}"]
            )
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

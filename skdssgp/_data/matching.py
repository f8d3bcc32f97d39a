"""Finding a fitted model's columns in a new table."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._model.features import Column, Naming
from .._utils.warnings import warn
from .sources import Source, label_text


def match_columns(
    source: Source,
    columns: Sequence[Column],
    naming: Naming,
    estimator: str,
    needed: Collection[int] | None = None,
) -> Source:
    """Return the source with the model's columns in the model's order.

    Labelled columns are found by their labels, and others by position. Only the ``needed`` ones
    must be there; with None the table must have exactly the model's. The messages use
    scikit-learn's words, since other tools look for them.
    """
    names = tuple(column.name for column in columns)
    source = source.without(set(source.index_names).difference(names))
    wanted = naming.labels(names)
    given = source.naming.labels(source.names)
    # A frame's default labels may be all that is left of the names of an array.
    is_named = naming is Naming.NAMES
    by_label = naming is not Naming.NONE and (
        source.naming is naming
        or (source.naming is Naming.POSITIONS and set(wanted) <= set(given))
        or (source.naming is Naming.NAMES and all(map(str.isdigit, given)))
    )
    if not source.n_rows and not source.names:
        return replace(source, data=np.empty((0, len(names))), names=names, naming=naming)
    if not by_label:
        if len(source.names) != len(names):
            raise ValueError(
                f"X has {len(source.names)} features, but {estimator} is expecting {len(names)} "
                "features as input."
            )
        if is_named != (source.naming is Naming.NAMES):
            has, was = ("does not have valid", "with") if is_named else ("has", "without")
            warn(f"X {has} feature names, but {estimator} was fitted {was} feature names")
        return replace(source, names=names, naming=naming)
    places = {label: source.place(k) for k, label in enumerate(given)}
    required = wanted if needed is None else [wanted[k] for k in needed]
    absent = [label for label in required if label not in places]
    extra = sorted(set(given) - set(wanted)) if needed is None or absent else []
    if absent or extra:
        message = "The feature names should match those that were passed during fit.\n"
        for heading, labels in (
            ("unseen at fit time", extra),
            ("seen at fit time, yet now missing", sorted(absent)),
        ):
            if labels:
                message += f"Feature names {heading}:\n"
                message += "".join(f"- {label}\n" for label in labels[:10])
        raise ValueError(message)
    # An absent column is never read, so any place will do.
    return Source(source.data, names, naming, tuple(places.get(label, 0) for label in wanted))


def column_index(parameter: str, key: Any, columns: Sequence[Column], naming: Naming) -> int:
    """Return the index of the column that a parameter gives by its index or name."""
    names = [column.name for column in columns]
    if isinstance(key, int | np.integer) and not isinstance(key, bool) and 0 <= key < len(names):
        return int(key)
    if label_text(key) in names:
        return names.index(label_text(key))
    hint = "" if naming is Naming.NAMES else " Its columns have no names, so give indices."
    raise ValueError(f"{parameter} has {key!r:.80}, which is not a column of X.{hint}")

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
    if not source.n_rows and not source.names:
        return replace(source, data=np.empty((0, len(names))), names=names, naming=naming)
    wanted = naming.labels(names)
    given = source.naming.labels(source.names)
    # A frame's default labels may be all that is left of the names of an array.
    is_by_label = naming is not Naming.NONE and (
        source.naming is naming
        or (source.naming is Naming.POSITIONS and set(wanted) <= set(given))
        or (source.naming is Naming.NAMES and all(map(str.isdigit, given)))
    )
    if not is_by_label:
        if len(source.names) != len(names):
            raise ValueError(
                f"X has {len(source.names)} features, but {estimator} is expecting {len(names)} "
                "features as input."
            )
        if source.naming is Naming.NAMES:
            warn(f"X has feature names, but {estimator} was fitted without feature names")
        elif naming is Naming.NAMES:
            warn(
                f"X does not have valid feature names, but {estimator} was fitted with feature "
                "names"
            )
        return replace(source, names=names, naming=naming)
    places = {label: source.place(k) for k, label in enumerate(given)}
    required = wanted if needed is None else [wanted[k] for k in needed]
    absent = set(required) - set(given)
    extra = set(given) - set(wanted)
    if absent or (extra and needed is None):
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            + _listed("unseen at fit time", extra)
            + _listed("seen at fit time, yet now missing", absent)
        )
    # An absent column is never read, so any place will do.
    return Source(source.data, names, naming, tuple(places.get(label, 0) for label in wanted))


def _listed(heading: str, labels: set[str]) -> str:
    """Return the lines of a message that list the first of any labels."""
    lines = "".join(f"- {label}\n" for label in sorted(labels)[:10])
    return f"Feature names {heading}:\n{lines}" if labels else ""


def column_index(parameter: str, key: Any, columns: Sequence[Column], naming: Naming) -> int:
    """Return the index of the column that a parameter gives by its index or name."""
    names = [column.name for column in columns]
    if isinstance(key, int | np.integer) and not isinstance(key, bool) and 0 <= key < len(names):
        return int(key)
    if label_text(key) in names:
        return names.index(label_text(key))
    hint = "" if naming is Naming.NAMES else " Its columns have no names, so give indices."
    raise ValueError(f"{parameter} has {key!r:.80}, which is not a column of X.{hint}")

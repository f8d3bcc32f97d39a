"""Telling the user's validation rows that have drifted from those that are of another table."""

from collections.abc import Sequence
from statistics import median

import numpy as np
from scipy.stats import ks_2samp

from .._training.preprocessing.problem import TrainingSet
from .._utils.floats import TINY
from .._utils.sampling import SMALL_SAMPLE
from .._utils.typing import Floats
from .._utils.warnings import warn
from .growth import EnsembleMember

# A model that retains less than this share of its gain on the validation rows is worth a warning.
_LOW = 0.5
# With less than this share, there is next to no model.
_NEXT_TO_NONE = 0.1
# The gap between two cumulative distributions that a change of units gives, and drift seldom does.
_OTHER_UNITS = 0.3
# The significance level of that gap.
_CHANCE = 1e-3
# Targets whose spreads differ by this factor are on different scales.
_OTHER_SCALE = 3
_ADVICE = (
    "Check that X_val and y_val have the columns and units of X and y. A Pipeline transforms X_val "
    "only if that is named in its transform_input, and TransformedTargetRegressor never transforms "
    "y_val."
)


def _sample(data: TrainingSet) -> tuple[Floats, Floats]:
    """Return the targets and the numeric columns of some typical rows."""
    table = data.table
    rows = data.table.typical_rows(SMALL_SAMPLE)
    numeric = np.flatnonzero([column.categories is None for column in table.columns])
    return data.y[rows], np.nan_to_num(table.cells(rows, numeric), nan=np.inf)


def _differ(first: Floats, second: Floats) -> bool:
    """Return whether two samples are spread very differently, and not by chance."""
    if not (len(first) and len(second)):
        return False
    test = ks_2samp(first, second, method="asymp")
    return bool(test.statistic > _OTHER_UNITS and test.pvalue < _CHANCE)


def _is_on_other_scale(y: Floats, y_val: Floats) -> bool:
    """Return whether a regressor's validation targets lie far wider or closer about the median."""
    # Zero is the same in any units.
    y = y[y != 0]
    y_val = y_val[y_val != 0]
    if y.dtype.kind != "f" or not _differ(y, y_val):
        return False
    spreads = [np.median(np.abs(values - np.median(y))) for values in (y, y_val)]
    return bool(max(spreads) > _OTHER_SCALE * min(spreads))


def check_validation(data: TrainingSet, members: Sequence[EnsembleMember]) -> None:
    """Raise if any validation rows are plainly of another table, and warn if they have drifted."""
    if not data.validation:
        return
    retained = median(member.retained for member in members)
    y, cells = _sample(data)
    y_val, cells_val = _sample(data.validation)
    # A law may hold far beyond its training rows.
    curves = [member.curve.losses for member in members]
    holds = median(losses.min() / (losses[0] + TINY) for losses in curves) < _LOW
    is_foreign = retained < _NEXT_TO_NONE or (not holds and _is_on_other_scale(y, y_val))
    if not is_foreign and retained < _LOW:
        is_foreign = 2 * sum(map(_differ, cells.T, cells_val.T)) > cells.shape[1]
        is_foreign |= y.dtype.kind == "f" and _differ(y, y_val)
    if is_foreign:
        raise ValueError(
            "X_val and y_val are not like the training rows: what the model learns does not hold "
            f"on them. {_ADVICE}"
        )
    if retained < _LOW:
        warn(
            "What the model learns holds far better on rows held out of X than on X_val, so it was "
            f"stopped early. {_ADVICE}"
        )

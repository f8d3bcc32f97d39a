from typing import Any

from .._estimators.fitted import model_of
from .._formula.text import write_text


def to_text(model: Any) -> str:
    """Write the model in the names and units of the user's columns.

    Constants are folded and shown to ten digits; thresholds are exact.

    Parameters
    ----------
    model : estimator of this package
        It must be fitted.

    Returns
    -------
    str
        The decision rule, the formula, its named parts, and how the columns are read.
    """
    return write_text(model_of(model))

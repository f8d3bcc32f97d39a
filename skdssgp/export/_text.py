from typing import Any

from .._formula.text import write_text
from .._wrappers.unwrapping import unwrap


def to_text(model: Any) -> str:
    """Write the model in the names and units of the user's columns.

    Constants are folded and shown to ten digits; thresholds are exact.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this package, which may be :ref:`wrapped <wrapped>`.

    Returns
    -------
    str
        The decision rule, the formula, its named parts, and how the columns are read.
    """
    return write_text(unwrap(model).model)

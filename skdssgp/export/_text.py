from typing import Any

from .._estimators.wrappers.unwrapping import unwrap
from .._formula.text import write_text


def to_text(model: Any) -> str:
    """Write the model in the names and units of the user's columns.

    Each column's own effect stands once, as a table of ranges or of categories with the weights
    multiplied in, and a scorecard's as its points. Interactions follow in their simplest form.
    Constants are folded and shown to ten digits; thresholds on a column are exact. A regressor that
    is one smooth formula is written as one equation, with its guards in the notes.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this package, which may be :ref:`wrapped <wrapped>`.

    Returns
    -------
    str
        The decision rule, the formula, its tables and named parts, and how the columns are read.
    """
    return write_text(unwrap(model).model)

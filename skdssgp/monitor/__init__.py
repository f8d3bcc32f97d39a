"""A model in use: its cut-offs, its drift, and its performance with intervals.

Each function takes a table in memory or a lazy one, and returns a table for ``pd.DataFrame``.
"""

from ._cutoffs import cutoffs
from ._drift import drift
from ._performance import compare, performance

__all__ = ["compare", "cutoffs", "drift", "performance"]

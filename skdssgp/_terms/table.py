"""A boosted model as a table with a row for each term."""

from typing import Any

import numpy as np

from .._formula.ranking import term_weights
from .._model.model import Model
from .printing import term_text


def term_table(model: Model) -> dict[str, Any]:
    """Return the attribute ``terms_``."""
    rows = [
        (
            term_text(program, f.features, model.columns),
            tuple(model.columns[k].name for k in sorted(f.columns_of(program))),
            size,
            f.summaries[place].support if f.summaries else np.nan,
        )
        for f in model.distinct_functions
        for place, (program, size) in enumerate(zip(f.programs, f.sizes, strict=True))
    ]
    # A transformer must return a column, so a model without terms has one that is zero.
    texts, columns, sizes, supports = zip(*rows or [("0", (), 0, 0)], strict=True)
    weights = term_weights(model) if rows else np.zeros((1, len(model.functions)))
    return {
        "text": list(texts),
        "weight": weights[:, 0] if len(model.functions) == 1 else list(weights),
        "columns": list(columns),
        "n_instructions": np.array(sizes),
        "support": np.array(supports),
    }

"""A sum of terms, or a population, as a table with a row for each program."""

from typing import Any

import numpy as np

from ..._model.features import Column, NumericFeature
from ..._model.model import Model
from ..._model.program import Program
from ..._model.state import CascadeState, SumState
from ..ranking import term_weights
from ..readable import NameAllocator
from .printing import program_text, term_text


def term_table(model: Model) -> dict[str, Any]:
    """Return the attribute ``terms_``."""
    rows = []
    for function in model.distinct_functions:
        for place, (program, size) in enumerate(
            zip(function.programs, function.sizes, strict=True)
        ):
            text = term_text(program, function.features, model.columns)
            names = tuple(model.columns[k].name for k in sorted(function.columns_of(program)))
            support = function.summaries[place].support if function.summaries else np.nan
            rows.append((text, names, size, support))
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


def population_table(state: CascadeState | SumState) -> dict[str, Any]:
    """Return the attribute ``population_``."""
    place, programs, fitness = state.population
    texts: dict[Program, str] = {}
    if programs:
        start = state.warm_starts[place]
        columns = state.model.columns
        # The output of an earlier layer is written as if it were one more column.
        namer = NameAllocator(column.name for column in columns)
        features = list(start.features)
        for layer in range(len(start.programs)):
            features.append(NumericFeature.unscaled(len(columns), fill=0.0))
            columns += (Column(namer.exact(f"layer_{layer}")),)
        texts = {program: program_text(program, features, columns) for program in set(programs)}
    return {
        "text": [texts[program] for program in programs],
        "fitness": np.array(fitness),
        "n_instructions": np.array([len(program) for program in programs], int),
    }

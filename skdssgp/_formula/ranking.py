"""Which parts of a sum of terms matter most."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np
from scipy.linalg import block_diag

from .._model.model import Model
from .._utils.typing import Floats
from .background import SAMPLE_SIZE, combined, training_cells
from .evaluation import evaluate_nodes
from .graph import columns_under, reachable
from .readable import FoldedTerm

T = TypeVar("T")
# The index of a score, and a term of it or a piece of one.
Addend = tuple[int, FoldedTerm]


def term_weights(model: Model) -> Floats:
    """Return the weights by term and decision function; zero where a function lacks a term."""
    if model.shared:
        return np.array([function.weights for function in model.functions]).T
    return block_diag(*(np.reshape(function.weights, (-1, 1)) for function in model.functions))


def _relative(by_score: Floats) -> Floats:
    """Return values less their median over the scores, as what all classes gain changes nothing."""
    return by_score - np.median(by_score, axis=0) if len(by_score) > 1 else by_score


def _sampled_spread(
    addends: Sequence[Addend], model: Model, quantiles: Mapping[int, Floats]
) -> float:
    """Return the standard deviation of some addends on sample rows, summed over the scores."""
    nodes = [term.node for _, term in addends]
    cells = combined(quantiles, frozenset().union(*map(columns_under, nodes)))
    values = evaluate_nodes(reachable(nodes), cells)
    by_score = np.zeros((len(model.functions), SAMPLE_SIZE))
    for score, (_, coefficient, node) in addends:
        by_score[score] += coefficient * values[node]
    return float(_relative(by_score).std(axis=1).sum())


def part_shares(model: Model, parts: Mapping[T, Sequence[Addend]]) -> dict[T, float]:
    """Return the standard deviation of each part of the scores, as a share of the sum of those.

    That of a whole term is known from training. Any other is measured on the quantiles, so that
    terms which cancel do not count. A model without summaries has no shares.
    """
    spreads = [term.spread for function in model.distinct_functions for term in function.summaries]
    if not spreads or not any(model.quantiles):
        return {}
    term_sizes = np.abs(_relative(term_weights(model).T)).sum(axis=0) * spreads
    numbers = {part: {term.number or 0 for _, term in addends} for part, addends in parts.items()}
    n_parts = Counter(chain(*numbers.values()))
    quantiles = training_cells(model)
    sizes = dict[T, float]()
    for part, (first, *others) in numbers.items():
        if not others and n_parts[first] == 1:
            sizes[part] = term_sizes[first - 1]
        else:
            sizes[part] = _sampled_spread(parts[part], model, quantiles)
    total = sum(sizes.values()) or 1
    return {part: float(size / total) for part, size in sizes.items()}

"""The mean of a factor when some of its columns are unknown, but spread as in training."""

from collections.abc import Mapping, Set
from functools import cache

import numpy as np
from scipy.stats import qmc

from .._model.features import NumericFeature
from .._model.model import Model
from .._utils.typing import Floats
from .evaluation import FactorSample, evaluate_nodes
from .graph import Graph, Node, columns_under, reachable

# The rows on which a factor is averaged.
SAMPLE_SIZE = 256


def training_cells(model: Model) -> dict[int, Floats]:
    """Return the quantiles of each column that a model reads; of an old model, one typical cell."""
    features = (f for function in model.functions for f in function.features)
    fills = {f.column: f.fill for f in features if isinstance(f, NumericFeature)}
    return {
        k: np.array((model.quantiles and model.quantiles[k]) or [fills.get(k, -1.0)], float)
        for k in model.used_columns
    }


def combined(quantiles: Mapping[int, Floats], columns: Set[int]) -> dict[int, Floats]:
    """Return sample rows in which some columns are independent, and spread as their quantiles."""
    # Sobol's points have each quantile of a column once, and fill the space of several columns far
    # more evenly than random ones.
    points = qmc.Sobol(len(columns), scramble=False).random(SAMPLE_SIZE)
    return {
        k: quantiles[k][(levels * len(quantiles[k])).astype(int)]
        for k, levels in zip(sorted(columns), points.T, strict=True)
    }


class Background:
    """Averages factors over the model's quantiles, taking the columns as independent."""

    def __init__(self, model: Model, graph: Graph) -> None:
        self._graph = graph
        self._cells = training_cells(model)
        self._sampled = cache(self._sample)

    def mean(self, factor: Node) -> float:
        """Return the factor's mean if no column is known."""
        return self._sampled(factor)[1]

    def given(self, factor: Node, known: Set[int]) -> Node:
        """Return the factor's mean as a function of the ``known`` columns."""
        columns = columns_under(factor)
        if columns <= known:
            return factor
        sample, mean = self._sampled(factor)
        if columns.isdisjoint(known):
            return self._graph.number(mean)
        args = (operand for operand in sample.operands if columns_under(operand) <= known)
        return self._graph.node("average", *args, value=sample, low=factor.low, high=factor.high)

    def _sample(self, factor: Node) -> tuple[FactorSample, float]:
        """Return a sample of a factor's operands, and its mean on that sample."""
        nodes = reachable([factor])
        values = evaluate_nodes(nodes, combined(self._cells, columns_under(factor)))
        # The operands are the largest parts that read one column each and are no conditions.
        of_one_column = {
            node for node in nodes if len(columns_under(node)) == 1 and node.op != "above"
        }
        steps = reachable([factor], given=of_one_column)
        read = {arg for node in steps for arg in node.args} & of_one_column
        operands = {node: values[node] for node in nodes if node in read}
        return FactorSample(steps, operands), float(np.mean(values[factor]))

"""The mean of a factor when some of its columns are unknown, but spread as in training."""

from collections.abc import Mapping, Set

import numpy as np
from scipy.stats import qmc

from .._model.features import NumericFeature
from .._model.model import Model
from .._utils.typing import Floats
from .evaluation import FactorSample, evaluate_nodes
from .graph import Graph, Node, columns_under, reachable

_SAMPLE_SIZE = 256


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
    levels = qmc.Sobol(len(columns), scramble=False).random(_SAMPLE_SIZE).T
    return {
        k: quantiles[k][(own * len(quantiles[k])).astype(int)]
        for k, own in zip(sorted(columns), levels, strict=True)
    }


class Background:
    """Averages factors over the model's quantiles, taking the columns as independent."""

    def __init__(self, model: Model, graph: Graph) -> None:
        self._graph = graph
        self._cells = training_cells(model)
        self._samples: dict[Node, tuple[FactorSample, float]] = {}

    def mean(self, factor: Node) -> float:
        """Return the factor's mean if no column is known."""
        return self._sampled(factor)[1]

    def given(self, factor: Node, known: Set[int]) -> Node:
        """Return the factor's mean as a function of the ``known`` columns."""
        if (columns := columns_under(factor)) <= known:
            return factor
        sample, mean = self._sampled(factor)
        if columns.isdisjoint(known):
            return self._graph.number(mean)
        args = (operand for operand in sample.operands if columns_under(operand) <= known)
        return self._graph.node("average", *args, value=sample, low=factor.low, high=factor.high)

    def _sampled(self, factor: Node) -> tuple[FactorSample, float]:
        if factor not in self._samples:
            values = evaluate_nodes(
                reachable([factor]), combined(self._cells, columns_under(factor))
            )
            operands = {operand: values[operand] for operand in _operands(factor)}
            sample = FactorSample(reachable([factor], operands), operands)
            self._samples[factor] = sample, float(np.mean(values[factor]))
        return self._samples[factor]


def _operands(factor: Node) -> list[Node]:
    """Return the largest parts of a factor that each read one column and are numbers."""
    nodes = reachable([factor])
    single = {node for node in nodes if len(columns_under(node)) == 1 and node.op != "above"}
    read = {arg for node in reachable([factor], single) for arg in node.args}
    return [node for node in nodes if node in single and node in read]

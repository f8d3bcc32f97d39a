"""Dividing a sum of terms among its columns, as nodes that Python and SQL both run.

A column's part is its Shapley value. The value of a set of known columns is the term's mean over
the other columns, which `Background` gives. The value of the empty set is the term's mean over the
training rows, so that the base value is the mean score even where columns are correlated.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial, reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from .._model.model import Model
from .background import Background
from .graph import Graph, Node, columns_under
from .lowering import lower
from .products import Expansion, Product

# A factor with more columns than this has too many subsets of them to average over each.
_MAX_ENUMERATED = 8
# A part that is below this share of the terms' standard deviations is only rounding error.
_NOISE = 1e-10


class _Game(NamedTuple):
    """A factor's mean value, and the mean gain from each column, by how many columns are known."""

    values: list[Node]
    gains: dict[int, list[Node]]


@dataclass
class Shares:
    """One column's part of a score, by where it comes from.

    Its ``main_effect`` has the mean ``centre``. From interactions, it has a node for each of the
    ``factors`` that read it, and a ``constant``.
    """

    main_effect: Node
    centre: float = 0.0
    factors: dict[Node, Node] = field(default_factory=dict)
    constant: float = 0.0

    def centred(self, g: Graph) -> Node:
        return g.sub(self.main_effect, g.number(self.centre))

    def total(self, g: Graph) -> Node:
        return g.sum([self.centred(g), *self.factors.values(), g.number(self.constant)])


def _coalitions(columns: list[int], k: int, size: int) -> list[frozenset[int]]:
    """Return the sets of so many other columns that may be known before column ``k``.

    If they are too many, they are those that end next to ``k`` when the columns form a ring. That
    still gives the exact Shapley values of all that single columns and pairs contribute.
    """
    place = columns.index(k)
    others = columns[place + 1 :] + columns[:place]
    if len(columns) <= _MAX_ENUMERATED:
        return list(map(frozenset, combinations(others, size)))
    return [frozenset(others[:size]), frozenset(others[::-1][:size])]


def _binomial(n: int, chance: float) -> list[float]:
    """Return the chances that 0 to ``n`` of ``n`` columns are known."""
    return [math.comb(n, k) * chance**k * (1 - chance) ** (n - k) for k in range(n + 1)]


class Attribution:
    """For each decision function, a base value in ``bases`` and a node by column in ``parts``.

    ``shares`` divide those parts further. A part no larger than ``noise`` is only rounding error.
    """

    def __init__(self, model: Model, graph: Graph | None = None) -> None:
        self.model = model
        g = graph or Graph()
        self.graph = g
        self.background = Background(model, g)
        self._expansion = Expansion(g)
        self._lowered = lower(model, g)
        self._split = cache(self._split_product)
        self.bases = list[float]()
        self.shares = list[dict[int, Shares]]()
        for function, lowered in zip(model.functions, self._lowered, strict=True):
            shares = {k: Shares(g.number(0)) for k in model.used_columns}
            base = function.intercept
            means = [term.mean for term in function.summaries] or [None] * len(function.programs)
            for weight, term, mean in zip(function.weights, lowered.outputs, means, strict=True):
                base += self._share_out(shares, weight, term, mean)
            self.bases.append(base)
            self.shares.append(shares)
        self.parts = [{k: share.total(g) for k, share in shares.items()} for shares in self.shares]
        self.noise = _NOISE * sum(
            abs(weight) * summary.spread
            for function in model.functions
            for weight, summary in zip(function.weights, function.summaries, strict=False)
        )

    def _share_out(
        self, shares: dict[int, Shares], weight: float, term: Node, training_mean: float | None
    ) -> float:
        """Add a weighted term to the shares of its columns, and return its mean."""
        g = self.graph
        products = self._expansion.products(term)
        columns = columns_under(term)
        for coefficient, factors in products:
            scale = g.number(weight * coefficient)
            read = columns_under(factors[0]) if len(factors) == 1 else ()
            if len(read) == 1:
                share = shares[min(read)]
                share.main_effect = g.add(share.main_effect, g.mul(scale, factors[0]))
                share.centre += scale.value * self.background.mean(factors[0])
                continue
            for k, factor, value in self._split(factors):
                earlier = shares[k].factors.get(factor, g.number(0))
                shares[k].factors[factor] = g.add(earlier, g.mul(scale, value))
        mean = sum(map(self._mean, products))
        if training_mean is None or not columns:
            return weight * mean
        # Each column is the first to be known equally often, so they share the difference.
        difference = weight * (mean - training_mean) / len(columns)
        for k in columns:
            if len(columns) == 1:
                shares[k].centre -= difference
            else:
                shares[k].constant += difference
        return weight * training_mean

    def _mean(self, product: Product) -> float:
        return product.coefficient * math.prod(map(self.background.mean, product.factors))

    def _weighted(self, weights: Iterable[float], nodes: Iterable[Node]) -> Node:
        g = self.graph
        return g.sum(g.mul(g.number(w), node) for w, node in zip(weights, nodes, strict=True))

    def _game(self, factor: Node) -> _Game:
        g = self.graph
        columns = sorted(columns_under(factor))
        # For each column and each size, the sets of other columns that may be known before it.
        coalitions = {
            k: [_coalitions(columns, k, size) for size in range(len(columns))] for k in columns
        }
        value = cache(partial(self.background.given, factor))

        def average(nodes: list[Node]) -> Node:
            return g.div(g.sum(nodes), g.number(len(nodes)))

        def mean_gain(k: int, sets: list[frozenset[int]]) -> Node:
            return average([g.sub(value(known | {k}), value(known)) for known in sets])

        values = []
        for of_size in zip(*coalitions.values(), strict=True):
            distinct = dict.fromkeys(value(known) for sets in of_size for known in sets)
            values.append(average(list(distinct)))
        gains = {k: [mean_gain(k, sets) for sets in coalitions[k]] for k in columns}
        return _Game([*values, factor], gains)

    def _split_product(self, factors: tuple[Node, ...]) -> list[tuple[int, Node, Node]]:
        """Return each column of a product, its factor, and its Shapley value.

        That is its expected gain when each other column is known with some chance, integrated over
        the chance (Owen's formula). The integrand is a polynomial, so Gauss's rule is exact.
        """
        g = self.graph
        games = [self._game(factor) for factor in factors]
        shares = []
        n_columns = sum(len(game.gains) for game in games)
        points, weights = np.polynomial.legendre.leggauss(max(n_columns + 1, 2) // 2)
        chances = ((points + 1) / 2).tolist()
        expected = [
            [self._weighted(_binomial(len(game.gains), chance), game.values) for game in games]
            for chance in chances
        ]
        for place, (factor, game) in enumerate(zip(factors, games, strict=True)):
            others = [
                reduce(g.mul, values[:place] + values[place + 1 :], g.number(1))
                for values in expected
            ]
            by_chance = [_binomial(len(game.gains) - 1, chance) for chance in chances]
            by_size = np.transpose(by_chance) * weights / 2
            scales = [self._weighted(of_size, others) for of_size in by_size]
            for k, gains in game.gains.items():
                shares.append((k, factor, g.sum(map(g.mul, gains, scales))))
        return shares

    def partial_dependence(self, score: int, k: int) -> Node:
        """Return a score's mean over the other columns as a function of column ``k``, centred."""
        g = self.graph
        total = self.shares[score][k].centred(g) if k in self.shares[score] else g.number(0)
        weights = self.model.functions[score].weights
        for weight, output in zip(weights, self._lowered[score].outputs, strict=True):
            for product in self._expansion.products(output):
                columns = set().union(*map(columns_under, product.factors))
                if k in columns and len(columns) > 1:
                    means = (self.background.given(factor, {k}) for factor in product.factors)
                    given = reduce(g.mul, means, g.number(product.coefficient))
                    centred = g.sub(given, g.number(self._mean(product)))
                    total = g.add(total, g.mul(g.number(weight), centred))
        return total

    def of_predicted(self, by_score: Sequence[dict[int, Node]]) -> dict[int, Node]:
        """Return the nodes of the event's score, or else of each row's highest score."""
        if len(by_score) > 1 and self.model.event is not None:
            return by_score[self.model.event]
        g = self.graph
        best = self._lowered[0].score
        nodes = by_score[0]
        for lowered, rivals in zip(self._lowered[1:], by_score[1:], strict=True):
            lead = g.sub(lowered.score, best)
            best = g.max(lowered.score, best)
            nodes = {k: g.choose(lead, 0.0, rivals[k], nodes[k]) for k in nodes}
        return nodes

"""Dividing a sum of terms among its columns, as nodes that Python and SQL both run.

A column's part is its Shapley value. In each term, some known columns are worth the term's mean
over the others, which `Background` gives. No column at all is worth its mean over the training
rows, so that the base value is the mean score however the columns go together.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, reduce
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


class _Game(NamedTuple):
    """A factor's mean value, and the mean gain from each column, by how many columns are known."""

    values: list[Node]
    gains: dict[int, list[Node]]


@dataclass
class Shares:
    """One column's part of a score, by where it comes from.

    Its ``own`` effect has the mean ``centre``. It has a node for each of its ``factors`` in
    interactions, and a ``constant`` from those.
    """

    own: Node
    centre: float = 0.0
    factors: dict[Node, Node] = field(default_factory=dict)
    constant: float = 0.0

    def centred(self, g: Graph) -> Node:
        return g.sub(self.own, g.number(self.centre))

    def total(self, g: Graph) -> Node:
        return reduce(g.add, [self.centred(g), *self.factors.values(), g.number(self.constant)])


def _coalitions(columns: list[int], k: int, size: int) -> list[frozenset[int]]:
    """Return the sets of so many other columns that may be known before column ``k``.

    If they are too many, they are those that end next to ``k`` when the columns form a ring. That
    still gives the exact Shapley values of all that single columns and pairs contribute.
    """
    place = columns.index(k)
    others = columns[place + 1 :] + columns[:place]
    if len(columns) <= _MAX_ENUMERATED:
        return [*map(frozenset, combinations(others, size))]
    return [frozenset(others[:size]), frozenset(others[::-1][:size])]


def _binomial(n: int, chance: float) -> list[float]:
    return [math.comb(n, k) * chance**k * (1 - chance) ** (n - k) for k in range(n + 1)]


class Attribution:
    """For each decision function, its ``bases`` value and its ``parts``: a node for each column.

    ``shares`` divide those parts further. A part no larger than ``noise`` is only rounding error.
    """

    def __init__(self, model: Model, graph: Graph | None = None) -> None:
        self.model = model
        self.graph = (g := graph or Graph())
        self.background = Background(model, g)
        self._expansion = Expansion(g)
        self._lowered = lower(model, g)
        self._split = cache(self._split_product)
        self.bases = list[float]()
        self.shares = list[dict[int, Shares]]()
        for function, lowered in zip(model.functions, self._lowered, strict=True):
            shares = {k: Shares(g.number(0)) for k in model.used_columns}
            base = function.intercept
            means = [own.mean for own in function.summaries] or [None] * len(function.programs)
            for weight, term, mean in zip(function.weights, lowered.outputs, means, strict=True):
                base += self._share_out(shares, weight, term, mean)
            self.bases.append(base)
            self.shares.append(shares)
        self.parts = [{k: own.total(g) for k, own in shares.items()} for shares in self.shares]
        self.noise = 1e-10 * sum(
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
            if len(factors) == 1 and len(read := columns_under(factors[0])) == 1:
                share = shares[min(read)]
                share.own = g.add(share.own, g.mul(scale, factors[0]))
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
        return reduce(g.add, (g.mul(g.number(w), n) for w, n in zip(weights, nodes, strict=True)))

    def _game(self, factor: Node) -> _Game:
        g = self.graph
        columns = sorted(columns_under(factor))
        joined = {k: [_coalitions(columns, k, n) for n in range(len(columns))] for k in columns}
        value = cache(lambda known: self.background.given(factor, known))

        def average(nodes: list[Node]) -> Node:
            return g.div(reduce(g.add, nodes), g.number(len(nodes)))

        values = [
            average([*dict.fromkeys(value(known) for sets in of_size for known in sets)])
            for of_size in zip(*joined.values(), strict=True)
        ]
        gains = {
            k: [
                average([g.sub(value(known | {k}), value(known)) for known in sets]) for sets in own
            ]
            for k, own in joined.items()
        }
        return _Game([*values, factor], gains)

    def _split_product(self, factors: tuple[Node, ...]) -> list[tuple[int, Node, Node]]:
        """Return each column of a product, its factor, and its Shapley value.

        That is its expected gain when each other column is known with some chance, integrated over
        the chance (Owen's formula). The integrand is a polynomial, so Gauss's rule is exact.
        """
        g = self.graph
        games = [*map(self._game, factors)]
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
                reduce(g.mul, own[:place] + own[place + 1 :], g.number(1)) for own in expected
            ]
            by_size = (
                np.transpose([_binomial(len(game.gains) - 1, c) for c in chances]) * weights / 2
            )
            scales = [self._weighted(own, others) for own in by_size]
            shares += [
                (k, factor, reduce(g.add, map(g.mul, gains, scales)))
                for k, gains in game.gains.items()
            ]
        return shares

    def partial_dependence(self, score: int, k: int) -> Node:
        """Return a score's mean over the other columns as a function of column ``k``, centred."""
        g = self.graph
        own = self.shares[score][k].centred(g) if k in self.shares[score] else g.number(0)
        return reduce(g.add, self._interactions(score, k), own)

    def _interactions(self, score: int, k: int) -> Iterator[Node]:
        g = self.graph
        weights = self.model.functions[score].weights
        for weight, output in zip(weights, self._lowered[score].outputs, strict=True):
            for product in self._expansion.products(output):
                if {k} < set().union(*map(columns_under, product.factors)):
                    means = (self.background.given(factor, {k}) for factor in product.factors)
                    given = reduce(g.mul, means, g.number(product.coefficient))
                    yield g.mul(g.number(weight), g.sub(given, g.number(self._mean(product))))

    def of_predicted(self, by_score: Sequence[dict[int, Node]]) -> dict[int, Node]:
        """Return the nodes of the only score, or with more those of the event or the prediction."""
        if len(by_score) > 1 and self.model.event is not None:
            return by_score[self.model.event]
        g = self.graph
        best = self._lowered[0].score
        nodes = by_score[0]
        for lowered, own in zip(self._lowered[1:], by_score[1:], strict=True):
            lead = g.sub(lowered.score, best)
            best = g.max(lowered.score, best)
            nodes = {k: g.choose(lead, 0.0, own[k], nodes[k]) for k in nodes}
        return nodes

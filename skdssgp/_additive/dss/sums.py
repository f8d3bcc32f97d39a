"""A weighted sum of programs, which is the model while it is being fitted."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..._evolution.evolver import packed_sum
from ..._kernels.genes import encode
from ..._kernels.layout import Array, PackedSum
from ..._model.program import Program
from ..._utils.typing import Floats


@lru_cache(maxsize=4096)
def genes_of(term: Program) -> Array:
    """Return a term's genes. Every round needs those of all the terms, and few are new."""
    return encode([term])


class Sum(NamedTuple):
    """Some terms, and for each output a row of ``weights``: the intercept, then one for each.

    The terms that are plain inputs are fitted under ``input_ridge``.
    """

    terms: Sequence[Program]
    weights: Floats
    input_ridge: float

    @property
    def size(self) -> int:
        return sum(map(len, self.terms))

    def weights_on(self, terms: Sequence[Program]) -> Floats:
        """Return the intercepts and the weights of some terms, which are zero for new ones."""
        places = {term: k for k, term in enumerate(self.terms, start=1)}
        padded = np.column_stack([self.weights, np.zeros(len(self.weights))])
        return padded[:, [0, *(places.get(term, -1) for term in terms)]]

    def with_terms(self, terms: Sequence[Program]) -> "Sum":
        """Return the same function, with these terms too."""
        terms = [*dict.fromkeys([*self.terms, *terms])]
        return Sum(terms, self.weights_on(terms), self.input_ridge)

    def packed(self) -> PackedSum:
        """Return the sum for the evolver. Of two classes, the first gets a score of zero."""
        weights = self.weights
        weights = np.vstack([0 * weights, weights]) if len(weights) == 1 else weights
        return packed_sum([*map(genes_of, self.terms)], weights)


def mean(sums: Sequence[Sum]) -> Sum:
    """Return the mean of some sums, with equal terms merged."""
    union = sums[0].with_terms([term for each in sums for term in each.terms])
    return union._replace(weights=np.mean([each.weights_on(union.terms) for each in sums], axis=0))

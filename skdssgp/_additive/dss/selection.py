"""Choosing among a sum's terms and the evolved ones, by what they gain and what they cost."""

from collections.abc import Sequence

import numpy as np

from ..._formula.signs import weight_sign
from ..._glm.design import Candidates
from ..._glm.penalty import Penalty, TermTraits
from ..._glm.solver import StepwiseGLM
from ..._model.features import Feature
from ..._model.program import Program
from .linear import input_price
from .params import HESSIAN_ROWS, SumParams
from .proposals import Proposals
from .rows import LoadedRows
from .sums import Sum

# The share of `input_price` that an evolved term must gain for its weight and for each instruction.
# It is low, since averaging and pruning remove most of the terms that have paid by luck.
_PRICE_SHARE = 0.05


class TermSelector:
    """A sum on some loaded rows, which takes the terms that pay and drops those that do not.

    Its penalty suits a sum that leaves the share ``unexplained`` of the loss on held-out rows.
    """

    def __init__(
        self,
        loaded: LoadedRows,
        start: Sum,
        unexplained: float,
        features: Sequence[Feature],
        params: SumParams,
        rng: np.random.Generator,
    ) -> None:
        self.loaded, self._features, self._params = loaded, features, params
        self._input_ridge, self._penalty = start.input_ridge, self._penalty_at(unexplained)
        traits = [self._traits(len(t), t.is_input, self._sign(t) or 0) for t in start.terms]
        terms = Candidates(start.terms, loaded.outputs(start.terms), traits)
        self.glm = StepwiseGLM(loaded.rows, self._penalty, terms, start.weights, rng, HESSIAN_ROWS)
        self.glm.refit()

    @property
    def current(self) -> Sum:
        return Sum(self.glm.terms, self.glm.weights, self._input_ridge)

    def pruned(self) -> Sum:
        """Return the sum without the terms that do not pay."""
        self.glm.select(None, 0, self._params.limit)
        return self.current

    def select(self, proposals: Proposals, n_added: int, unexplained: float) -> None:
        """Add up to ``n_added`` terms that pay, drop those that no longer do, and refit.

        Most proposals are never kept, and decoding them would take longer than judging them. So
        each is known by its place until it joins, unless a constraint needs to see it.
        """
        glm, sizes = self.glm, proposals.sizes
        signs = dict.fromkeys(range(len(sizes)), 0)
        glm.penalty = self._penalty = self._penalty_at(unexplained)
        glm.set_ridge_factors([self._traits(len(t), t.is_input, 0).ridge_factor for t in glm.terms])
        if self._params.constraints.shapes:
            signs = {k: s for k in signs if (s := self._sign(proposals.program(k))) is not None}
        places, room = [*signs], glm.room_for_outputs(len(signs))
        code, starts, *_ = proposals.members.take(places)
        outputs = self.loaded.workspace.outputs(code, starts, len(glm.rows), room)
        traits = [self._traits(sizes[k], False, sign) for k, sign in signs.items()]
        glm.select(Candidates(places, outputs, traits), n_added, self._params.limit)
        glm.rename([proposals.program(t) if isinstance(t, int) else t for t in glm.terms])

    def _penalty_at(self, unexplained: float) -> Penalty:
        loss, price = self._params.loss, _PRICE_SHARE * input_price(len(self._features))
        price *= loss.price_factor(unexplained)
        # Few candidates are offered, so luck needs only half the usual surcharge.
        return Penalty(price, loss.ridge(unexplained), (1 + loss.surcharge(unexplained)) / 2)

    def _sign(self, term: Program) -> int | None:
        return weight_sign(term, self._features, self._params.constraints)

    def _traits(self, size: int, is_input: bool, sign: int) -> TermTraits:
        if is_input:
            return TermTraits(1, self._input_ridge / self._penalty.ridge, sign)
        return TermTraits(size, size, sign)

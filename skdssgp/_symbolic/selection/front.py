"""The front of formulas from the shortest up, and the choice of one."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..._formula.terms.parsing import ParsedTerm
from ..._model.model import DecisionFunction
from ..formulas.algebra import TooLargeError
from ..formulas.formula import Formula
from ..formulas.printing import in_reading_order
from .judging import Judge, Verdict
from .models import ModelMaker


class Entry(NamedTuple):
    """The ``verdict`` on a formula, and its ``function`` as a model has it."""

    verdict: Verdict
    function: DecisionFunction

    @property
    def size(self) -> int:
        return self.function.n_instructions


def _given_entry(
    judge: Judge, maker: ModelMaker, term: ParsedTerm, formula: Formula, max_instructions: int
) -> Entry:
    try:
        verdict = judge.verdict(formula, is_given=True)
        if not verdict.fitted.loss < math.inf:
            raise term.error("It has no finite value on some rows. Try other starting numbers")
        entry = Entry(verdict, maker.function(verdict.fitted))
    except TooLargeError:
        raise term.error("Its fitted numbers are too large. Try other starting numbers") from None
    if entry.size > max_instructions:
        raise term.error(f"It needs {entry.size} instructions, which is over max_instructions")
    return entry


def _found_entries(judge: Judge, maker: ModelMaker, found: Sequence[Formula]) -> Iterator[Entry]:
    for formula in found:
        with suppress(TooLargeError):
            verdict = judge.verdict(in_reading_order(maker.units.to_own(formula)))
            if verdict.length < math.inf:
                yield Entry(verdict, maker.function(verdict.fitted))


def _records(entries: Sequence[Entry], loss: Callable[[Verdict], float]) -> list[Entry]:
    """Return the first entry, and each whose loss is less than all before it."""
    kept = [entries[0]]
    for entry in entries:
        if loss(entry.verdict) < loss(kept[-1].verdict):
            kept.append(entry)
    return kept


def front_entries(
    judge: Judge,
    maker: ModelMaker,
    found: Sequence[Formula],
    given: Sequence[tuple[ParsedTerm, Formula]],
    max_instructions: int,
    only_given: bool,
) -> tuple[list[Entry], int]:
    """Return the front, and the place on it of the formula with the shortest description.

    It starts with a constant. Up to the chosen formula, each beats all shorter ones on new rows.
    Beyond it, each fits better than all shorter ones. The user's own are always there.
    """
    own = [_given_entry(judge, maker, *pair, max_instructions) for pair in given]
    mean = judge.constant()
    by_size = {0: Entry(mean, maker.function(mean.fitted))}
    for entry in sorted(
        [*own, *_found_entries(judge, maker, found)], key=lambda e: e.verdict.length
    ):
        if entry.size <= max_instructions:
            by_size.setdefault(entry.size, entry)
    best = [entry for _, entry in sorted(by_size.items())]
    winners = _records(best, lambda verdict: verdict.loss)
    eligible = own if only_given else winners if judge.has_hold_out else best
    chosen = min(eligible, key=lambda entry: entry.verdict.length)

    shorter = [entry for entry in winners[1:] if entry.size < chosen.size]
    longer = [entry for entry in best if entry.size > chosen.size]
    longer = _records([chosen, *longer], lambda verdict: verdict.fitted.loss)[1:]
    taken = {entry.size for entry in own}
    others = [best[0], *own, *(entry for entry in shorter + longer if entry.size not in taken)]
    # Of formulas of one size, `pruned` gives the last.
    front = sorted([*(e for e in others if e is not chosen), chosen], key=lambda entry: entry.size)
    return front, next(k for k, entry in enumerate(front) if entry is chosen)

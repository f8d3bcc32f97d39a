"""The front of formulas from the shortest up, and the choice of one."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

from ..._formula.terms.parsing import ParsedTerm
from ..._model.model import DecisionFunction
from ..formulas.formula import Formula, TooLargeError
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


def _improving(entries: Sequence[Entry], loss: Callable[[Entry], float]) -> list[Entry]:
    """Return those entries after the first whose loss is less than that of all before them."""
    kept = [entries[0]]
    for entry in entries:
        if loss(entry) < loss(kept[-1]):
            kept.append(entry)
    return kept[1:]


class FrontBuilder(NamedTuple):
    """Judges formulas, and chooses among those of up to ``max_instructions``."""

    judge: Judge
    maker: ModelMaker
    max_instructions: int

    def entry(self, verdict: Verdict) -> Entry:
        """Return a verdict with its function."""
        return Entry(verdict, self.maker.function(verdict.fitted))

    def given_entry(self, term: ParsedTerm, formula: Formula) -> Entry:
        """Return the entry of a user's formula, or raise an error that says why it has none."""
        try:
            verdict = self.judge.verdict(formula, is_given=True)
            if not verdict.fitted.loss < math.inf:
                raise term.error("It has no finite value on some rows. Try other starting numbers")
            entry = self.entry(verdict)
        except TooLargeError:
            message = "Its fitted numbers are too large. Try other starting numbers"
            raise term.error(message) from None
        if entry.size > self.max_instructions:
            raise term.error(f"It needs {entry.size} instructions, which is over max_instructions")
        return entry

    def found_entries(self, formulas: Sequence[Formula]) -> Iterator[Entry]:
        """Yield the entries of those formulas of the search that can be models."""
        for formula in formulas:
            with suppress(TooLargeError):
                verdict = self.judge.verdict(in_reading_order(self.maker.units.to_user(formula)))
                if verdict.length < math.inf:
                    yield self.entry(verdict)

    def front(
        self, mean: Entry, given: list[Entry], found: Sequence[Formula], only_given: bool
    ) -> tuple[list[Entry], int]:
        """Return the front, and the place on it of the formula with the shortest description.

        It starts with the ``mean``. Up to the chosen formula, each beats all shorter ones on new
        rows. Beyond it, each fits better than all shorter ones. The ``given`` are always there.
        """
        length = attrgetter("verdict.length")
        by_size = {0: mean}
        for entry in sorted([*given, *self.found_entries(found)], key=length):
            if entry.size <= self.max_instructions:
                by_size.setdefault(entry.size, entry)
        best = [by_size[size] for size in sorted(by_size)]
        validated = _improving(best, attrgetter("verdict.loss"))
        if only_given:
            chosen = min(given, key=length)
        else:
            chosen = min([mean, *validated] if self.judge.validation else best, key=length)

        shorter = [entry for entry in validated if entry.size < chosen.size]
        longer = [entry for entry in best if entry.size > chosen.size]
        longer = _improving([chosen, *longer], attrgetter("verdict.fitted.loss"))
        given_sizes = {entry.size for entry in given}
        others = [entry for entry in shorter + longer if entry.size not in given_sizes]
        front = [entry for entry in (mean, *given, *others) if entry is not chosen]
        front.sort(key=attrgetter("size"))
        # Of formulas of one size, `pruned` gives the last, which must be the chosen one.
        place = sum(entry.size <= chosen.size for entry in front)
        front.insert(place, chosen)
        return front, place

"""The waves that a periodogram finds in the residuals of a formula."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from scipy.fft import rfft

from ..._utils.typing import Floats
from ..fitting.least_squares import FittingRows
from ..formulas.algebra import COS
from ..formulas.formula import ONE, Call, Factor, Formula, Number, Term
from .pieces import WAVE, Piece

# The most cycles in the range of an argument, and the least: slower waves are among the pieces.
_MAX_CYCLES, _LEAST_CYCLES = 512, 1
# The bins of one cycle at the highest frequency, and the frequencies for each further cycle.
_BINS_PER_CYCLE, _OVERSAMPLING = 4, 8
_N_WAVES, _MAX_ROWS = 3, 1024


class _Axis:
    """An ``argument`` of waves, with its rows in bins, so that one FFT gives a periodogram."""

    def __init__(self, argument: Formula, values: Floats) -> None:
        self.argument = argument
        self._values = values
        # More cycles than half the distinct values would be aliases of fewer.
        n_cycles = min(len(np.unique(values)) // 2, _MAX_CYCLES)
        self._n_bins = _BINS_PER_CYCLE * n_cycles
        self._span = float(np.ptp(values))
        self._bins = np.rint((values - values.min()) / self._span * self._n_bins).astype(np.intp)
        self._searched = slice(_LEAST_CYCLES * _OVERSAMPLING, n_cycles * _OVERSAMPLING + 1)
        self._chance = math.log(n_cycles)

    def peak(self, signal: Floats) -> tuple[float, float]:
        """Return the nats by which the highest peak beats chance, and its frequency in radians."""
        binned = np.bincount(self._bins, signal).astype(np.float32)
        powers = np.abs(rfft(binned, self._n_bins * _OVERSAMPLING)[self._searched])
        best = int(powers.argmax())
        cycles = (best + self._searched.start) / _OVERSAMPLING
        return float(powers[best]) ** 2 - self._chance, 2 * math.pi * cycles / self._span

    def wave(self, signal: Floats, frequency: float, share: float = 1.0) -> Factor:
        """Return the cosine in a signal, or that with a ``share`` of its frequency and phase."""
        phase = -float(np.angle(signal @ np.exp(1j * frequency * self._values)))
        terms = (Term(Number(c.value * frequency * share, True), f) for c, f in self.argument)
        return Factor(Call(COS, ((Term(Number(phase * share, True)), *terms),)))


def _standard(signal: Floats) -> Floats:
    signal = signal - signal.mean()
    return np.nan_to_num(signal / np.linalg.norm(signal))


class Periodograms:
    """Looks for waves in some inputs, their squares and their products."""

    def __init__(self, sample: FittingRows, inputs: Sequence[int]) -> None:
        self.n_rows = min(sample.n_rows, _MAX_ROWS)
        self._inputs = inputs
        products: list[tuple[Factor, ...]] = [(Factor(k),) for k in inputs]
        products += [(Factor(k, Number(2.0)),) for k in inputs]
        products += [(Factor(j), Factor(k)) for j, k in combinations(inputs, 2) if len(inputs) < 5]
        self._axes = []
        for argument in ((Term(ONE, factors),) for factors in products):
            values = sample.outputs(argument)[: self.n_rows]
            if len(np.unique(values)) > 8 * _LEAST_CYCLES and np.ptp(values) < math.inf:
                self._axes.append(_Axis(argument, values))

    def _strongest(self, signals: Sequence[Floats], least: float, share: float) -> list[Factor]:
        peaks = [(*axis.peak(signal), axis, signal) for axis in self._axes for signal in signals]
        best = sorted(peaks, key=lambda peak: -peak[0])[:_N_WAVES]
        return [axis.wave(own, f, share) for nats, f, axis, own in best if nats > least]

    def pieces(self, terms: Floats, residuals: Floats) -> Iterator[Piece]:
        """Yield the waves by which some terms, given as their values, might be multiplied.

        A wave times a factor whose mean is zero leaves no peak, but its square leaves one at twice
        the frequency.
        """
        chance = math.log(len(self._axes) + 1)
        for wave in self._strongest([_standard(own * residuals) for own in terms], chance, 1.0):
            yield Piece((wave,), WAVE)
        hidden = self._strongest([_standard(np.abs(residuals))], 2 * chance + 2, 0.5)
        for pair in combinations(hidden, 2):
            yield Piece(pair, WAVE)
        for wave in hidden:
            yield from (Piece((wave, Factor(k)), WAVE) for k in self._inputs)

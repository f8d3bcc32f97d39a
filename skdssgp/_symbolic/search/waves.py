"""The waves that a periodogram finds in the residuals of a formula."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from scipy.fft import rfft

from ..._utils.typing import Floats
from ..fitting.least_squares import Fit, FittingRows
from ..formulas.algebra import COS, scaled
from ..formulas.formula import (
    Call,
    Factor,
    Formula,
    Number,
    Term,
    free,
    free_parts,
    from_base,
    from_factors,
)
from .pieces import WAVE, Piece

# A wave has from one to this many cycles in its argument's range. Slower ones are common pieces.
_MAX_CYCLES = 512
# One cycle at the highest frequency has this many bins.
_BINS_PER_CYCLE = 4
# This many frequencies are tried for each further cycle.
_OVERSAMPLING = 8
# An argument needs more than this many distinct values.
_FEW_VALUES = 8
# With up to this many inputs, their products are arguments too.
_MAX_WITH_PRODUCTS = 4
_MAX_ROWS = 1024
# Waves are looked for in the first few terms of a formula, and the strongest few become pieces.
_N_TERMS = 4
_N_WAVES = 3


class _Axis:
    """An ``argument`` of waves, with its rows in bins, so that one FFT gives a periodogram."""

    def __init__(self, argument: Formula, values: Floats) -> None:
        self._argument = argument
        self._values = values
        # More cycles than half the distinct values would be aliases of fewer.
        self._n_cycles = min(len(np.unique(values)) // 2, _MAX_CYCLES)
        self._n_bins = _BINS_PER_CYCLE * self._n_cycles
        self._span = float(np.ptp(values))
        self._bins = np.rint((values - values.min()) / self._span * self._n_bins).astype(np.intp)

    def peak(self, signal: Floats) -> tuple[float, float]:
        """Return the nats by which the highest peak beats chance, and its frequency in radians."""
        binned = np.bincount(self._bins, signal).astype(np.float32)
        spectrum = rfft(binned, self._n_bins * _OVERSAMPLING)
        heights = np.abs(spectrum[_OVERSAMPLING : self._n_cycles * _OVERSAMPLING + 1])
        cycles = 1 + int(heights.argmax()) / _OVERSAMPLING
        nats = float(heights.max()) ** 2 - math.log(self._n_cycles)
        return nats, 2 * math.pi * cycles / self._span

    def wave(self, signal: Floats, frequency: float, share: float) -> Factor:
        """Return the cosine with a ``share`` of a frequency, and of the signal's phase at that."""
        phase = -np.angle(signal @ np.exp(1j * frequency * self._values))
        angle = Term(free(phase * share)), *scaled(self._argument, free(frequency * share))
        return Factor(Call(COS, (angle,)))


def _standardised(signal: Floats) -> Floats:
    signal = signal - signal.mean()
    return np.nan_to_num(signal / np.linalg.norm(signal))


class Periodograms:
    """Looks for waves in some inputs, their squares and their products."""

    def __init__(self, sample: FittingRows, inputs: Sequence[int]) -> None:
        self._inputs = inputs
        arguments = [from_base(k) for k in inputs] + [from_base(k, Number(2.0)) for k in inputs]
        if len(inputs) <= _MAX_WITH_PRODUCTS:
            arguments += map(from_factors, combinations(map(Factor, inputs), 2))
        self._axes = []
        for argument in arguments:
            values = sample.outputs(argument)[:_MAX_ROWS]
            if len(np.unique(values)) > _FEW_VALUES and np.ptp(values) < math.inf:
                self._axes.append(_Axis(argument, values))

    def _strongest(self, signals: Sequence[Floats], min_nats: float, share: float) -> list[Factor]:
        """Return the waves of the highest peaks, with a ``share`` of their frequencies."""
        signals = [_standardised(signal) for signal in signals]
        peaks = [(*axis.peak(signal), axis, signal) for axis in self._axes for signal in signals]
        peaks.sort(key=lambda peak: -peak[0])
        return [
            axis.wave(signal, frequency, share)
            for nats, frequency, axis, signal in peaks[:_N_WAVES]
            if nats > min_nats
        ]

    def pieces(self, fit: Fit) -> Iterator[Piece]:
        """Yield the waves by which the terms of a relaxed formula might be multiplied."""
        jacobian, residuals = fit.linearised(_MAX_ROWS)
        outermost = {id(term) for term in fit.start}
        is_term = [id(part) in outermost for part in free_parts(fit.start)]
        terms = jacobian[is_term][:_N_TERMS]
        chance = math.log(len(self._axes) + 1)
        for wave in self._strongest(list(terms * residuals), min_nats=chance, share=1.0):
            yield Piece((wave,), WAVE)
        # A wave times a factor whose mean is zero leaves no peak, but its size leaves one at twice
        # the frequency.
        hidden = self._strongest([np.abs(residuals)], min_nats=2 * chance + 2, share=0.5)
        for pair in combinations(hidden, 2):
            yield Piece(pair, WAVE)
        for wave in hidden:
            yield from (Piece((wave, Factor(k)), WAVE) for k in self._inputs)

"""Rewriting a program from the scaled features of the search to the columns' own units."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from .._utils.decimals import significant
from .features import MAX_SCALED, Feature, NumericFeature
from .operators import (
    N_REGISTERS,
    OPERATORS,
    SAFE_EXPONENT,
    WITH_THRESHOLD,
    WITHOUT_OPERAND,
    Instruction,
    Op,
)
from .program import Program

# Scaling an operand by ``s`` scales what these opcodes add or multiply by ``s ** degree``.
_DEGREES = {
    **dict.fromkeys((Op.ABOVE, Op.BELOW, Op.GATE_ABOVE, Op.GATE_BELOW), 0.0),
    **dict.fromkeys((Op.RAMP_ABOVE, Op.RAMP_BELOW, Op.HINGE_ABOVE, Op.HINGE_BELOW), 1.0),
    **dict.fromkeys((Op.ADD, Op.SUB, Op.MUL, Op.ADD_SCALED), 1.0),
    Op.DIV: -1.0,
    Op.SQRT: 0.5,
}
# Past these, a register or a weight could saturate.
_MIN_UNIT, _MAX_UNIT = 1e-20, 1e13


def unscaled_threshold(value: float, feature: NumericFeature) -> float:
    """Return a threshold without the rounding error of scaling it and scaling it back."""
    if (feature.centre, feature.scale) != (0, 1):
        value = round(value, 10 - math.floor(math.log10(feature.scale)))
    return significant(value, 15) + 0.0


def in_column_units(f: NumericFeature) -> NumericFeature:
    """Return the feature that fills and clips its column as ``f`` does, and does not scale it."""
    reach = min(MAX_SCALED * max(f.scale, 1.0), 1e30)
    low, high = (f.low, f.high) if f.is_clipped else (-reach, reach)
    low, high = (min(max(end, -reach), reach) for end in (low, high))
    return NumericFeature(f.column, f.fill, low, high, 0.0, 1.0)


@lru_cache(maxsize=256)
def _centred_in_column_units(f: NumericFeature, centre: float) -> NumericFeature:
    return replace(in_column_units(f), centre=centre)


def _is_convertible(f: NumericFeature, op: Op) -> bool:
    """Return whether unscaling the feature would only scale the result of this opcode."""
    is_moderate = f.scale <= 1e9 and abs(f.centre) < 0.1 * MAX_SCALED
    if not is_moderate or (f.is_clipped and f.high - f.low > MAX_SCALED):
        return False
    # Division by zero leaves the register as it was, in whichever unit.
    distance = max(f.low - f.centre, f.centre - f.high)
    return op in _DEGREES and (op is not Op.DIV or distance > 0)


def on_places(program: Program, features: Sequence[Feature], places: dict[Feature, int]) -> Program:
    """Return the program with its inputs numbered by ``places``, which gains any new feature."""
    moved = {k: places.setdefault(features[k], len(places)) for k in sorted(program.inputs)}
    return program.renumbered(moved)


def in_own_units(
    program: Program, features: Sequence[Feature], places: dict[Feature, int]
) -> tuple[Program, float]:
    """Return a program on unscaled features, and the unit that makes its output the old one.

    Its inputs are numbered as by `on_places`. A program that adds different units stays as it is.
    """
    units: dict[int, float] = {}  # of the registers that have been written
    code = list[Instruction]()
    is_sound = True
    for op, target, source, constant in program.instructions:
        unit = units.get(source, 1.0)
        if source >= N_REGISTERS:
            f = features[source - N_REGISTERS]
            if isinstance(f, NumericFeature) and _is_convertible(f, op):
                unit = 1 / f.scale
                centre = f.centre
                if op in WITH_THRESHOLD:
                    constant = unscaled_threshold(constant * f.scale + centre, f)
                    centre = 0.0
                f = _centred_in_column_units(f, centre)
            source = N_REGISTERS + places.setdefault(f, len(places))
        elif op not in WITHOUT_OPERAND:
            constant = significant(constant / unit, 14) if op in WITH_THRESHOLD else constant
            is_sound &= unit == 1 or (op in _DEGREES and op is not Op.DIV)
        factor = unit ** _DEGREES.get(op, 0.0)
        if op is Op.LOAD:
            units[target] = 1.0
        elif op in (Op.MUL, Op.DIV) or OPERATORS[op].multiplies:
            units[target] = units.get(target, 1.0) * factor
        elif op is Op.POWER:
            # The guards of other exponents are not the same in every unit.
            if (of_base := units.setdefault(target, 1.0)) != 1:
                is_sound &= 0 <= constant <= SAFE_EXPONENT
                units[target] = of_base**constant if is_sound else of_base
        elif op is not Op.ABS:
            is_sound &= units.setdefault(target, factor) == factor
        is_sound &= _MIN_UNIT < units.get(target, 1.0) < _MAX_UNIT
        if not is_sound:
            return on_places(program, features, places), 1.0
        code.append(Instruction(op, target, source, constant))
    return Program(tuple(code)), units.get(0, 1.0)

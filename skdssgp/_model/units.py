"""Rewriting a program from the scaled features of the search to the columns' own units."""

import math
from collections.abc import Sequence
from dataclasses import replace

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
_MIN_UNIT = 1e-20
_MAX_UNIT = 1e13


def unscaled_threshold(value: float, feature: NumericFeature) -> float:
    """Return a threshold without the rounding error of scaling it and scaling it back."""
    if (feature.centre, feature.scale) != (0, 1):
        value = round(value, 10 - math.floor(math.log10(feature.scale)))
    return significant(value, 15) + 0.0


def in_column_units(feature: NumericFeature) -> NumericFeature:
    """Return the feature with the same fill and clipping, and without its scaling."""
    reach = min(MAX_SCALED * max(feature.scale, 1.0), 1e30)
    low, high = -reach, reach
    if feature.is_clipped:
        low = min(max(feature.low, -reach), reach)
        high = min(max(feature.high, -reach), reach)
    return replace(feature, low=low, high=high, centre=0.0, scale=1.0)


def _is_convertible(feature: NumericFeature, op: Op) -> bool:
    """Return whether unscaling the feature would only scale the result of this opcode."""
    is_moderate = feature.scale <= 1e9 and abs(feature.centre) < 0.1 * MAX_SCALED
    if not is_moderate or (feature.is_clipped and feature.high - feature.low > MAX_SCALED):
        return False
    # Division by zero leaves the register as it was, in whichever unit.
    distance = max(feature.low - feature.centre, feature.centre - feature.high)
    return op in _DEGREES and (op is not Op.DIV or distance > 0)


def renumber_inputs(
    program: Program, features: Sequence[Feature], places: dict[Feature, int]
) -> Program:
    """Return the program with its inputs numbered by ``places``, which gains any new feature."""
    moved = {k: places.setdefault(features[k], len(places)) for k in sorted(program.inputs)}
    return program.renumbered(moved)


def unscaled_program(
    program: Program, features: Sequence[Feature], places: dict[Feature, int]
) -> tuple[Program, float]:
    """Return a program on unscaled features, and the unit that makes its output the old one.

    Its inputs are numbered as by `renumber_inputs`. A program that adds different units stays as
    it is.
    """
    # For each register that has been written, the factor that turns its new value into its old one.
    units: dict[int, float] = {}
    code = list[Instruction]()
    is_equivalent = True
    for op, target, source, constant in program.instructions:
        unit = units.get(source, 1.0)
        if source >= N_REGISTERS:
            feature = features[source - N_REGISTERS]
            if isinstance(feature, NumericFeature) and _is_convertible(feature, op):
                unit = 1 / feature.scale
                centre = feature.centre
                if op in WITH_THRESHOLD:
                    constant = unscaled_threshold(constant * feature.scale + centre, feature)
                    centre = 0.0
                feature = replace(in_column_units(feature), centre=centre)
            source = N_REGISTERS + places.setdefault(feature, len(places))
        elif op not in WITHOUT_OPERAND:
            if op in WITH_THRESHOLD:
                constant = significant(constant / unit, 14)
            is_equivalent &= unit == 1 or (op in _DEGREES and op is not Op.DIV)
        factor = unit ** _DEGREES.get(op, 0.0)
        if op is Op.LOAD:
            units[target] = 1.0
        elif op in (Op.MUL, Op.DIV) or OPERATORS[op].multiplies:
            units[target] = units.get(target, 1.0) * factor
        elif op is Op.POWER:
            if units.setdefault(target, 1.0) != 1:
                # The guards of other exponents are not the same in every unit.
                is_equivalent &= 0 <= constant <= SAFE_EXPONENT
                if is_equivalent:
                    units[target] **= constant
        elif op is not Op.ABS:
            # What is added to a register, or compared with it, must be in the register's unit.
            is_equivalent &= units.setdefault(target, factor) == factor
        is_equivalent &= _MIN_UNIT < units.get(target, 1.0) < _MAX_UNIT
        if not is_equivalent:
            return renumber_inputs(program, features, places), 1.0
        code.append(Instruction(op, target, source, constant))
    return Program(tuple(code)), units.get(0, 1.0)

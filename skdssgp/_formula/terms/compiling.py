"""Compiling a parsed term to a program, which for a printed term is as short as the original."""

from collections.abc import Collection
from functools import reduce

from ..._model.features import Feature
from ..._model.operators import ELEMENTARY, N_REGISTERS, Instruction, Op
from ..._model.program import Program
from ..._utils.decimals import significant
from .features import TermError, TermFeatures
from .parsing import Expression, ParsedTerm

MAX_INSTRUCTIONS = 200
# Whole powers up to this are products, unless `Op.POWER` is among the opcodes.
_MAX_FACTORS = 8

_BINARY = {"-": Op.SUB, "/": Op.DIV, "min": Op.MIN, "max": Op.MAX, "or": Op.MAX}
_MULTIPLYING = {
    Op.ADD: Op.MUL,
    Op.ABOVE: Op.GATE_ABOVE,
    Op.BELOW: Op.GATE_BELOW,
    Op.RAMP_ABOVE: Op.HINGE_ABOVE,
    Op.RAMP_BELOW: Op.HINGE_BELOW,
}
_MIRRORED = {">": "<", "<": ">", ">=": "<=", "<=": ">="}


def _affine(e: Expression) -> tuple[Expression, float, float]:
    """Return ``x``, a centre and a scale such that the expression is ``(x - centre) / scale``."""
    if e.op == "negative":
        x, centre, scale = _affine(e.args[0])
        return x, centre, -scale
    if e.op not in ("+", "-", "*", "/") or "number" not in (e.args[0].op, e.args[1].op):
        return e, 0.0, 1.0
    is_first = e.args[1].op != "number"
    number = e.args[not is_first].value
    if e.op in "*/" and (not number or (is_first and e.op == "/")):
        return e, 0.0, 1.0
    x, centre, scale = _affine(e.args[is_first])
    if e.op in "*/":
        return x, centre, significant(scale / number if e.op == "*" else scale * number, 15)
    centre += (number if e.op == "-" else -number) * scale
    return x, centre, -scale if is_first and e.op == "-" else scale


def _rewritten(e: Expression) -> Expression:
    """Return the expression with only ``>`` and ``<=`` as its own comparison, and no ``not``."""
    if e.op == "not":
        return e._replace(op="-", args=(Expression("number", e.at, value=1.0), *e.args))
    if e.op == "!=":
        return _rewritten(e._replace(op="not", args=(e._replace(op="=="),)))
    if e.op == "==":
        return e._replace(op="*", args=(e._replace(op=">="), e._replace(op="<=")))
    if e.op not in _MIRRORED:
        return e
    (a, b), op = e.args, e.op
    if b.op != "number" and (a.op == "number" or op in ("<", ">=")):
        a, b, op = b, a, _MIRRORED[op]
    if b.op != "number":
        a, b = e._replace(op="-", args=(a, b)), Expression("number", e.at, value=0.0)
    if op in ("<", ">="):
        a = Expression("negative", e.at, (a,))
        b = b._replace(value=-b.value)
        op = _MIRRORED[op]
    return e._replace(op=op, args=(a, b))


class TermCompiler:
    """Compiles terms on new ``features``, whose inputs are numbered from ``first``.

    Where there is a choice, it keeps to the opcodes ``ops``.
    """

    def __init__(self, reader: TermFeatures, first: int, ops: Collection[Op]) -> None:
        self._reader = reader
        self._first = first
        self._ops = ops
        self.features: dict[Feature, int] = {}

    def compile(self, term: ParsedTerm) -> Program:
        """Return a term's program."""
        self._code = list[Instruction]()
        self._busy = {0}
        self._written = {0}
        try:
            self._load(term.root, 0)
        except TermError as error:
            raise term.error(*error.args) from None
        return Program.of(self._code)

    def place(self, feature: Feature) -> int:
        """Return the number of a feature's input, which is added if it is new."""
        return self.features.setdefault(feature, self._first + len(self.features))

    def _input(self, feature: Feature) -> int:
        return N_REGISTERS + self.place(feature)

    def _emit(self, op: Op, target: int, source: int = 0, constant: float = 0.0) -> None:
        if len(self._code) == MAX_INSTRUCTIONS:
            raise TermError(f"A term has at most {MAX_INSTRUCTIONS} instructions", None)
        self._code.append(Instruction(op, target, source, constant + 0.0))
        self._busy.discard(source if source != target and source else -1)

    def _simplified(self, e: Expression) -> Expression:
        """Return `_rewritten` of the expression, a test of membership, or a power as a product."""
        if e.op == "**" and e.value in range(1, 1 + (2 if Op.POWER in self._ops else _MAX_FACTORS)):
            product = reduce(lambda a, b: Expression("*", e.at, (a, b)), e.args * int(e.value))
            return self._simplified(product)
        if e.op in ("==", "!="):
            for column, label in e.args, e.args[::-1]:
                is_label = label.op == "number" and self._reader.is_categorical(column)
                if is_label or label.op == "text":
                    return Expression(
                        "in" if e.op == "==" else "not in", e.at, (column,), [label.value]
                    )
        return _rewritten(e)

    def _feature(self, e: Expression) -> Feature | None:
        """Return the feature that an expression is, if it needs no instruction."""
        if e.op == "text":
            raise TermError(
                "Text can only be a category, or the argument of date() or duration()", e.at
            )
        if e.op == "missing":
            return self._reader.missing(e.args[0])
        if e.op == "table":
            return self._reader.table(e.args[0], *e.value)
        x, centre, scale = _affine(e)
        is_scaled_column = x.op == "column" and 1e-3 <= scale <= 1e15 and abs(centre) <= 1e30
        return self._reader.number(x, centre, scale) if is_scaled_column else None

    def _operand(self, e: Expression) -> int:
        """Return an input or a register with an expression's value. Reading a register frees it."""
        if feature := self._feature(e):
            return self._input(feature)
        self._load(e, register := self._new_register(e.at))
        return register

    def _preferred(self, free: list[int]) -> int:
        """Return the free register to use: if possible, one that needs no clearing."""
        return min(free, key=self._written.__contains__)

    def _new_register(self, at: int) -> int:
        """Return a register that is zero, and mark it as busy."""
        free = [r for r in range(N_REGISTERS) if r not in self._busy]
        if not free:
            raise TermError(f"A term holds at most {N_REGISTERS} unfinished parts at once", at)
        register = self._preferred(free)
        if register in self._written:
            self._emit(Op.LOAD, register)
        self._written.add(register)
        self._busy.add(register)
        return register

    def _call(self, e: Expression, r: int) -> None:
        """Put the result of a user's operator in a register that is zero."""
        busy = set(self._busy)
        sources = [*map(self._operand, e.args)]
        registers = [r, *(self._new_register(e.at) for _ in range(e.value.n_registers - 1))]
        for instruction in e.value.inlined(sources, registers, zeros=registers):
            self._emit(*instruction)
        self._busy = busy

    def _factor(self, e: Expression) -> tuple[Op, int, float] | None:
        """Return the opcode, operand and threshold that add a condition or a hinge."""
        if e.op in (">", "<="):
            return Op.ABOVE if e.op == ">" else Op.BELOW, self._operand(e.args[0]), e.args[1].value
        if e.op in ("in", "not in"):
            members = self._input(self._reader.members(e.args[0], e.value))
            return Op.ABOVE if e.op == "in" else Op.BELOW, members, 0.5
        for argument, other in (e.args, e.args[::-1]) if e.op == "max" else ():
            x, centre, scale = _affine(argument)
            if other.op == "number" and not other.value and abs(scale) == 1 and abs(centre) <= 1e30:
                return Op.RAMP_ABOVE if scale > 0 else Op.RAMP_BELOW, self._operand(x), centre
        return None

    def _load(self, e: Expression, r: int) -> None:
        """Put an expression's value in a register that is zero."""
        e = self._simplified(e)
        if e.op == "number":
            self._emit(Op.LOAD, r, 0, e.value)
        elif feature := self._feature(e):
            self._start(r, Op.ADD, self._input(feature), 0.0)
        elif factor := self._factor(e):
            self._start(r, *factor)
        elif e.op == "call":
            self._call(e, r)
        elif e.op in ELEMENTARY:
            self._emit(ELEMENTARY[e.op].op, r, self._operand(e.args[0]))
        elif e.op == "negative":
            self._emit(Op.SUB, r, self._operand(e.args[0]))
        else:
            self._load(e.args[0], r)
            self._apply(e, r)

    def _start(self, r: int, adding: Op, source: int, threshold: float) -> None:
        if adding not in self._ops and _MULTIPLYING[adding] in self._ops:
            self._emit(Op.LOAD, r, 0, 1.0)
            adding = _MULTIPLYING[adding]
        self._emit(adding, r, source, threshold)

    def _apply(self, e: Expression, r: int) -> None:
        """Finish an operation whose first argument is in a register."""
        b = self._simplified(e.args[-1])
        if e.op == "abs":
            self._emit(Op.ABS, r)
        elif e.op == "**":
            self._emit(Op.POWER, r, 0, e.value)
        elif e.op == "/" and b.op == "number":
            if abs(b.value) < 1e-30:
                raise TermError("Division by zero", b.at)
            self._emit(Op.MUL, r, self._operand(b._replace(value=1 / b.value)))
        elif e.op in _BINARY:
            self._emit(_BINARY[e.op], r, self._operand(b))
        elif e.op == "*" and e.args[0] is e.args[1]:
            self._emit(Op.MUL, r, r)
        elif e.op == b.op == "*" and (power := e.args[1]).op == "**" and self._feature(*power.args):
            for _ in range(int(power.value)):
                self._emit(Op.MUL, r, self._operand(power.args[0]))
        else:
            op, source, threshold = self._factor(b) or (Op.ADD, self._operand(b), 0.0)
            self._emit(op if e.op == "+" else _MULTIPLYING[op], r, source, threshold)

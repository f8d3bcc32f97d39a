"""Compiling a parsed term to a program, which for a printed term is as short as the original."""

from collections.abc import Collection

from ..._model.features import Feature
from ..._model.operators import ELEMENTARY, N_REGISTERS, Instruction, Op
from ..._model.program import Program
from ..._utils.decimals import significant
from ..folding import MIRRORED
from .features import TermError, TermFeatures
from .parsing import MAX_NUMBER, Expression, ParsedTerm

MAX_INSTRUCTIONS = 200
# Whole powers up to this are products, unless `Op.POWER` is among the opcodes.
_MAX_FACTORS = 8
# A divisor in this range becomes the scale of its column's feature, and takes no instruction.
_MIN_SCALE, _MAX_SCALE = 1e-3, 1e15

_BINARY = {"-": Op.SUB, "/": Op.DIV, "min": Op.MIN, "max": Op.MAX, "or": Op.MAX}
# For an opcode that adds something to a register, the one that multiplies it by the same.
_MULTIPLYING = {
    Op.ADD: Op.MUL,
    Op.ABOVE: Op.GATE_ABOVE,
    Op.BELOW: Op.GATE_BELOW,
    Op.RAMP_ABOVE: Op.HINGE_ABOVE,
    Op.RAMP_BELOW: Op.HINGE_BELOW,
}


def _affine(expr: Expression) -> tuple[Expression, float, float]:
    """Return ``x``, a centre and a scale such that the expression is ``(x - centre) / scale``."""
    match expr.op, expr.args:
        case "negative", (inner,):
            x, centre, scale = _affine(inner)
            return x, centre, -scale
        case "+" | "-" | "*" | "/", (inner, Expression(op="number", value=number)):
            sign = 1
        case "+" | "-" | "*", (Expression(op="number", value=number), inner):
            sign = -1
        case _:
            return expr, 0.0, 1.0
    x, centre, scale = _affine(inner)
    match expr.op:
        case "+":
            return x, centre - number * scale, scale
        case "-":
            return x, centre + number * scale, sign * scale
        case "*" if number:
            return x, centre, significant(scale / number, 15)
        case "/" if number:
            return x, centre, significant(scale * number, 15)
    return expr, 0.0, 1.0


def _rewritten(expr: Expression) -> Expression:
    """Return ``not`` as arithmetic, and a comparison in terms of ``x > c`` and ``x <= c``."""
    op, at, args, _ = expr
    match op:
        case "not":
            return Expression("-", at, (Expression("number", at, value=1.0), *args))
        case "!=":
            return _rewritten(Expression("not", at, (Expression("==", at, args),)))
        case "==":
            return Expression("*", at, (Expression(">=", at, args), Expression("<=", at, args)))
    if op not in MIRRORED:
        return expr
    a, b = args
    if b.op != "number" and (a.op == "number" or op in ("<", ">=")):
        a, b = b, a
        op = MIRRORED[op]
    if b.op != "number":
        a = Expression("-", at, (a, b))
        b = Expression("number", at, value=0.0)
    if op in ("<", ">="):
        a = Expression("negative", at, (a,))
        b = b._replace(value=-b.value)
        op = MIRRORED[op]
    return Expression(op, at, (a, b))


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
        if source not in (0, target):
            self._busy.discard(source)

    def _simplified(self, expr: Expression) -> Expression:
        """Return a whole power as a product, a test of a label as ``in``, and else `_rewritten`."""
        max_factors = 2 if Op.POWER in self._ops else _MAX_FACTORS
        if expr.op == "**" and expr.value in range(1, max_factors + 1):
            (base,) = expr.args
            product = base
            for _ in range(int(expr.value) - 1):
                product = Expression("*", expr.at, (product, base))
            return self._simplified(product)
        if expr.op in ("==", "!="):
            for column, label in expr.args, expr.args[::-1]:
                is_label = label.op == "number" and self._reader.is_categorical(column)
                if is_label or label.op == "text":
                    op = "in" if expr.op == "==" else "not in"
                    return Expression(op, expr.at, (column,), [label.value])
        return _rewritten(expr)

    def _feature(self, expr: Expression) -> Feature | None:
        """Return the feature that an expression is, if it needs no instruction."""
        match expr.op:
            case "text":
                raise TermError(
                    "Text can only be a category, or the argument of date() or duration()", expr.at
                )
            case "missing":
                return self._reader.missing(expr.args[0])
            case "table":
                pairs, default = expr.value
                return self._reader.table(expr.args[0], pairs, default)
        x, centre, scale = _affine(expr)
        if x.op == "column" and _MIN_SCALE <= scale <= _MAX_SCALE and abs(centre) <= MAX_NUMBER:
            return self._reader.number(x, centre, scale)
        return None

    def _operand(self, expr: Expression) -> int:
        """Return an input or a register with an expression's value. Reading a register frees it."""
        if feature := self._feature(expr):
            return self._input(feature)
        register = self._new_register(expr.at)
        self._load(expr, register)
        return register

    def _preferred(self, free: list[int]) -> int:
        """Return the free register to use: if possible, one that needs no clearing."""
        return min(free, key=lambda register: register in self._written)

    def _new_register(self, at: int) -> int:
        """Return a register that is zero, and mark it as busy."""
        free = [register for register in range(N_REGISTERS) if register not in self._busy]
        if not free:
            raise TermError(f"A term holds at most {N_REGISTERS} unfinished parts at once", at)
        register = self._preferred(free)
        if register in self._written:
            self._emit(Op.LOAD, register)
        self._written.add(register)
        self._busy.add(register)
        return register

    def _call(self, expr: Expression, register: int) -> None:
        """Put the result of a user's operator in a register that is zero."""
        busy = set(self._busy)
        sources = [self._operand(arg) for arg in expr.args]
        scratch = [self._new_register(expr.at) for _ in range(expr.value.n_registers - 1)]
        registers = [register, *scratch]
        for instruction in expr.value.inlined(sources, registers, zeros=registers):
            self._emit(*instruction)
        self._busy = busy

    def _factor(self, expr: Expression) -> tuple[Op, int, float] | None:
        """Return the opcode, operand and threshold that add a condition or a hinge."""
        match expr.op, expr.args:
            case ">" | "<=", (x, threshold):
                return Op.ABOVE if expr.op == ">" else Op.BELOW, self._operand(x), threshold.value
            case "in" | "not in", (column,):
                members = self._input(self._reader.members(column, expr.value))
                return Op.ABOVE if expr.op == "in" else Op.BELOW, members, 0.5
            case "max", (a, b):
                for argument, floor in (a, b), (b, a):
                    x, knot, scale = _affine(argument)
                    is_zero = floor.op == "number" and floor.value == 0
                    if is_zero and abs(scale) == 1 and abs(knot) <= MAX_NUMBER:
                        return Op.RAMP_ABOVE if scale > 0 else Op.RAMP_BELOW, self._operand(x), knot
        return None

    def _load(self, expr: Expression, register: int) -> None:
        """Put an expression's value in a register that is zero."""
        expr = self._simplified(expr)
        if expr.op == "number":
            self._emit(Op.LOAD, register, constant=expr.value)
        elif feature := self._feature(expr):
            self._start(register, Op.ADD, self._input(feature))
        elif factor := self._factor(expr):
            self._start(register, *factor)
        elif expr.op == "call":
            self._call(expr, register)
        elif expr.op in ELEMENTARY:
            self._emit(ELEMENTARY[expr.op].op, register, self._operand(expr.args[0]))
        elif expr.op == "negative":
            self._emit(Op.SUB, register, self._operand(expr.args[0]))
        else:
            self._load(expr.args[0], register)
            self._apply(expr, register)

    def _start(self, register: int, adding: Op, source: int, threshold: float = 0.0) -> None:
        """Add to a register that is zero, or else load 1 and multiply, if only that is allowed."""
        if adding not in self._ops and _MULTIPLYING[adding] in self._ops:
            self._emit(Op.LOAD, register, constant=1.0)
            adding = _MULTIPLYING[adding]
        self._emit(adding, register, source, threshold)

    def _apply(self, expr: Expression, register: int) -> None:
        """Finish an operation whose first argument is in a register."""
        b = self._simplified(expr.args[-1])
        match expr.op, expr.args:
            case "abs", _:
                self._emit(Op.ABS, register)
            case "**", _:
                self._emit(Op.POWER, register, constant=expr.value)
            case "/", _ if b.op == "number":
                if abs(b.value) < 1e-30:
                    raise TermError("Division by zero", b.at)
                self._emit(Op.MUL, register, self._operand(b._replace(value=1 / b.value)))
            case name, _ if name in _BINARY:
                self._emit(_BINARY[name], register, self._operand(b))
            case "*", (first, second) if first is second:
                self._emit(Op.MUL, register, register)
            # A whole power of a feature needs no register of its own.
            case "*", (_, Expression(op="**", args=(base,), value=exponent)) if (
                b.op == "*" and self._feature(base)
            ):
                for _ in range(int(exponent)):
                    self._emit(Op.MUL, register, self._operand(base))
            case _:
                op, source, threshold = self._factor(b) or (Op.ADD, self._operand(b), 0.0)
                if expr.op != "+":
                    op = _MULTIPLYING[op]
                self._emit(op, register, source, threshold)

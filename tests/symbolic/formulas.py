"""Random formulas, and their plain evaluation."""

import numpy as np

from skdssgp._formula.terms.operators import parse_function_set
from skdssgp._symbolic.fitting.least_squares import FittingRows, Measurements
from skdssgp._symbolic.formulas.algebra import ABS, COS, EXP, LOG, MAX, SIN, TANH
from skdssgp._symbolic.formulas.formula import Call, Factor, Number, Term
from skdssgp._symbolic.formulas.vocabulary import Vocabulary

N_INPUTS = 3
(HILL,) = parse_function_set(["hill(x, k) = x / (x + k)"]).operators
PLAIN = {
    ABS: np.abs,
    COS: np.cos,
    EXP: np.exp,
    LOG: np.log,
    SIN: np.sin,
    TANH: np.tanh,
    MAX: np.maximum,
    HILL: lambda x, k: x / (x + k),
}
# These are positive where their arguments are.
POSITIVE = [ABS, EXP, TANH, MAX, HILL]


def random_formula(rng, depth=2, signed=True):
    """A formula in which every base of a power is positive, if the inputs are."""

    def number(values):
        return Number(float(rng.choice(values)), bool(rng.integers(2)))

    def factor():
        exponent = number([1, 1, -1, 2, -2, 0.5, -0.5, 1.5, 4, 0.37])
        if not depth or (kind := rng.integers(4)) < 2:
            return Factor(int(rng.integers(N_INPUTS)), exponent)
        if kind == 2:
            return Factor(random_formula(rng, depth - 1, False), exponent)
        functions = list(PLAIN) if signed else POSITIVE
        function = functions[rng.integers(len(functions))]
        inner = 0 if function in (EXP, SIN, COS) else depth - 1
        call = Call(
            function, tuple(random_formula(rng, inner, False) for _ in range(function.arity))
        )
        return Factor(call, exponent) if function in POSITIVE[2:] else Factor(call)

    coefficients = [1, 1, 0.5, 0.83, *([-1, -2.6] if signed else [])]
    return tuple(
        Term(number(coefficients), tuple(factor() for _ in range(rng.integers(not k, 3))))
        for k in range(rng.integers(1, 4))
    )


def evaluate(formula, X):
    def base_values(base):
        if isinstance(base, Call):
            return PLAIN[base.function](*(evaluate(argument, X) for argument in base.arguments))
        return X[base] if isinstance(base, int) else evaluate(base, X)

    ones = np.ones(X.shape[1])
    return sum(
        (
            c.value * np.prod([ones, *(base_values(b) ** p.value for b, p in f)], 0)
            for c, f in formula
        ),
        0 * ones,
    )


def inputs(rng, n_rows=20):
    return rng.uniform(0.8, 1.2, (N_INPUTS, n_rows))


def sample_of(law, noise=0.0, seed=0, n_rows=600):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 5, (N_INPUTS, n_rows))
    y = law(*X)
    y = y + rng.normal(0, noise * np.sqrt(np.mean(y**2)), n_rows)
    return FittingRows(Measurements(X, y, np.ones(n_rows)))


def vocabulary(names="add mul div pow log exp sin cos tanh"):
    return Vocabulary.of(parse_function_set(names.split()))

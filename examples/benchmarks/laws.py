"""Recovering known laws beside pyoperon and gplearn, and what evolution adds to boosting."""

import time

import numpy as np
from common import command_line, run_parts, seconds
from gplearn.genetic import SymbolicRegressor as Gplearn
from pyoperon.sklearn import SymbolicRegressor as Operon

from skdssgp import BoostedGPClassifier, BoostedGPRegressor

N_ROWS, SECONDS = 5000, 1
LAWS = {
    "a b / c": lambda a, b, c, d: a * b / c,
    "a b / c²": lambda a, b, c, d: a * b / c**2,
    "a b + c / d": lambda a, b, c, d: a * b + c / d,
    "2π √(a / b)": lambda a, b, c, d: 2 * np.pi * np.sqrt(a / b),
    "log a + √b": lambda a, b, c, d: np.log(a) + np.sqrt(b),
    "a / (b + c)": lambda a, b, c, d: a / (b + c),
    "√(a² + b²)": lambda a, b, c, d: np.hypot(a, b),
}


def fit_ours(X, y, seed):
    return BoostedGPRegressor(clip=False, max_time=SECONDS, random_state=seed).fit(X, y)


def fit_operon(X, y, seed):
    symbols = "add,sub,mul,div,log,sqrt,constant,variable"
    return Operon(
        allowed_symbols=symbols,
        optimizer_iterations=5,
        max_time=SECONDS,
        n_threads=1,
        random_state=seed,
    ).fit(X, y)


def fit_gplearn(X, y, seed):
    """It has no time limit, so it gets one generation after another until the time is up."""
    functions = "add", "sub", "mul", "div", "log", "sqrt"
    model = Gplearn(generations=1, function_set=functions, warm_start=True, random_state=seed)
    deadline = time.perf_counter() + SECONDS
    while model.fit(X, y) and time.perf_counter() < deadline:
        model.generations += 1
    return model


def laws(arguments):
    """A law is recovered if it holds to 0.1% on rows from outside the training range."""
    fit_ours(*(np.random.default_rng(0).random(shape) for shape in ((500, 5), 500)), 0)  # compiles
    rows = []
    for title, law in LAWS.items():
        counts = np.zeros(3, int)
        for seed in range(arguments.seeds):
            rng = np.random.default_rng(seed)
            X, outside = rng.uniform(1, 5, (N_ROWS, 10)), rng.uniform(5, 10, (1000, 10))
            for k, fit in enumerate((fit_ours, fit_operon, fit_gplearn)):
                predicted = fit(X, law(*X.T[:4]), seed).predict(outside)
                counts[k] += np.allclose(predicted, law(*outside.T[:4]), rtol=1e-3, atol=0)
        rows.append([title, *(f"{count} of {arguments.seeds}" for count in counts)])
    return ["", "BoostedGPRegressor", "pyoperon", "gplearn"], rows


def evolution(arguments):
    """The label is the sign of a product of normal columns, solved at under 2% test error."""
    rows = []
    for n_factors, n_columns in (2, 100), (2, 300), (3, 20), (4, 12):
        cells = []
        for size in 64, 0:
            solved, times = 0, []
            for seed in range(2 * arguments.seeds):
                X = np.random.default_rng(seed).normal(size=(2 * N_ROWS, n_columns))
                y = X[:, -n_factors:].prod(axis=1) > 0
                model = BoostedGPClassifier(population_size=size, random_state=seed)
                times.append(seconds(model.fit, X[:N_ROWS], y[:N_ROWS]))
                solved += model.score(X[N_ROWS:], y[N_ROWS:]) > 0.98
            cells.append(f"{solved} of {len(times)}, in {np.median(times):.1f} s")
        rows.append([f"{n_factors} signs among {n_columns}", *cells])
    return ["Parity of", "With evolution", "Without"], rows


if __name__ == "__main__":
    parser = command_line(__doc__, data=False)
    parser.add_argument("--seeds", type=int, default=5)
    run_parts(parser, [laws, evolution])

"""Recovering known laws, fitting real measurements, and what evolution adds."""

import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import gplearn.genetic
import numpy as np
import pandas as pd
import pyoperon.sklearn
from common import cpu_timed, in_parallel
from scipy.optimize import curve_fit
from sklearn.base import BaseEstimator
from sklearn.model_selection import KFold

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, DSSGPRegressor

TRAINING_ROWS = 2000
TEST_ROWS = 5000
MAX_INSTRUCTIONS = 40
# The peers are run on every eighth law.
PEER_STEP = 8
PARITY_ROWS = 5000
N_PARITY_SEEDS = 6
KINKED_LAWS = pd.DataFrame(
    {
        "formula": ["max(a * b, c * d)", "min(a + b, c * d)", "abs(a * b - c)", "a * max(b, c)"],
        "ranges": "a:-2:2 b:-2:2 c:-2:2 d:-2:2",
    }
)
# The formulas in the files of laws may use these names.
NAMESPACE = {
    name: getattr(np, name)
    for name in ("exp", "sqrt", "sin", "cos", "tan", "tanh", "log", "log10", "pi")
}
NAMESPACE |= {"asin": np.arcsin, "min": np.minimum, "max": np.maximum}

# An attempt says whether a problem was solved, and how many CPU seconds the fit took.
Attempt = tuple[bool, float]


def draw(
    law: pd.Series, n_rows: int, *, seed: int, extrapolate: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return rows and targets of a law. To extrapolate, its ranges are widened at both ends."""
    rng = np.random.default_rng(seed)
    columns = {}
    for variable in law["ranges"].split():
        name, *ends = variable.split(":")
        low, high = map(float, ends)
        if extrapolate:
            margin = (high - low) / 2
            # A variable that is never negative stays so.
            low = low - margin if low < 0 else low / 2
            high += margin
        if law.get("set") == "srsd" and low > 0:
            columns[name] = np.exp(rng.uniform(np.log(low), np.log(high), n_rows))
        else:
            columns[name] = rng.uniform(low, high, n_rows)
    with np.errstate(all="ignore"):
        y = eval(law["formula"], NAMESPACE | columns)
    X = np.column_stack(list(columns.values()))
    is_finite = np.isfinite(y)
    return X[is_finite], y[is_finite]


def attempt_law(fit: Callable, law: pd.Series, noise: float) -> Attempt:
    X, y = draw(law, TRAINING_ROWS, seed=0)
    deviation = noise * np.sqrt(np.mean(y**2))
    noisy = y + np.random.default_rng(3).normal(0, deviation, len(y))
    model, seconds = cpu_timed(fit, X, noisy)

    X_test, y_test = draw(law, TEST_ROWS, seed=2, extrapolate=True)
    scale = np.maximum(np.abs(y_test), np.median(np.abs(y_test)))
    with np.errstate(all="ignore"):
        errors = np.abs(model.predict(X_test) - y_test) / scale
    holds = np.mean(errors < max(noise, 1e-4)) >= 0.99
    # The peers have no such count, and are held to no limit.
    is_short = getattr(model, "n_instructions_", 0) <= MAX_INSTRUCTIONS
    return holds and is_short, seconds


def attempt_laws(fit: Callable, table: pd.DataFrame, noise: float = 0.0) -> list[Attempt]:
    return in_parallel(attempt_law, [(fit, law, noise) for _, law in table.iterrows()])


def cell(attempts: list[Attempt]) -> str:
    solved, seconds = zip(*attempts, strict=True)
    return f"{sum(solved)} of {len(solved)}, {np.mean(seconds):.1f} s"


def fit_operon(X: np.ndarray, y: np.ndarray, max_time: int) -> BaseEstimator:
    model = pyoperon.sklearn.SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,pow,sqrt,log,exp,sin,cos,tanh,constant,variable",
        optimizer_iterations=5,
        max_length=50,
        max_time=max_time,
        max_evaluations=10**9,
        n_threads=1,
        random_state=0,
    )
    return model.fit(X, y)


def fit_gplearn(X: np.ndarray, y: np.ndarray, max_time: int) -> BaseEstimator:
    """Run one generation after another until the time is up, since gplearn has no time limit."""
    model = gplearn.genetic.SymbolicRegressor(
        generations=1,
        function_set=("add", "sub", "mul", "div", "log", "sqrt", "sin", "cos"),
        warm_start=True,
        random_state=0,
    )
    deadline = time.process_time() + max_time
    model.fit(X, y)
    while time.process_time() < deadline:
        model.generations += 1
        model.fit(X, y)
    return model


def laws(folder: Path) -> pd.DataFrame:
    published = pd.read_csv(folder / "laws" / "laws.csv")
    # A search takes longer with noise, so only every second law is run with it.
    cases = {
        "Published": (published, 0.0),
        "Published, 1% noise": (published[::2], 0.01),
        "Applied": (pd.read_csv(Path(__file__).with_name("applied_laws.csv")), 0.0),
        "Hard": (pd.read_csv(folder / "laws" / "hard.csv"), 0.0),
    }
    rows = []
    for title, (table, noise) in cases.items():
        ours = attempt_laws(DSSGPRegressor(random_state=0).fit, table, noise)
        max_time = math.ceil(np.mean([seconds for _, seconds in ours]))
        others = {
            "BoostedGPRegressor": BoostedGPRegressor(clip=False, random_state=0).fit,
            "pyoperon": partial(fit_operon, max_time=max_time),
            "gplearn": partial(fit_gplearn, max_time=max_time),
        }
        row = {
            "Laws": title,
            "DSSGPRegressor, all laws": cell(ours),
            "DSSGPRegressor": cell(ours[::PEER_STEP]),
        }
        for name, fit in others.items():
            row[name] = cell(attempt_laws(fit, table[::PEER_STEP], noise))
        rows.append(row)
    return pd.DataFrame(rows)


def fit_accepted_form(
    law: pd.Series, X: pd.DataFrame, y: np.ndarray, sigma: np.ndarray
) -> Callable:
    """Fit the constants of a law's accepted form, and return its prediction function."""

    def evaluate(table: pd.DataFrame, constants: tuple) -> np.ndarray:
        names = {f"b{k}": value for k, value in enumerate(constants)}
        return eval(law["form"], NAMESPACE | dict(table) | names)

    constants, _ = curve_fit(
        lambda _, *constants: evaluate(X, constants),
        xdata=y,
        ydata=y,
        p0=[float(value) for value in str(law["start"]).split()],
        sigma=sigma,
        maxfev=20_000,
    )
    return partial(evaluate, constants=constants)


def measurement_row(folder: Path, law: pd.Series) -> tuple[str, str, int, float]:
    """Return a table's name, source and rows, and our error over that of the accepted form."""
    X = pd.read_csv(folder / f"{law['name']}.csv").astype(float)
    y = X.pop("target").to_numpy()
    sigma = y if law["relative"] else np.ones(len(y))
    ours = np.empty(len(y))
    accepted = np.empty(len(y))
    for train, test in KFold(n_splits=4, shuffle=True, random_state=0).split(X):
        model = DSSGPRegressor(random_state=0)
        model.fit(X.iloc[train], y[train], sample_weight=sigma[train] ** -2)
        ours[test] = model.predict(X.iloc[test])
        predict = fit_accepted_form(law, X.iloc[train], y[train], sigma[train])
        accepted[test] = predict(X.iloc[test])
    ratio = np.linalg.norm((ours - y) / sigma) / np.linalg.norm((accepted - y) / sigma)
    return law["name"], law["source"], len(y), ratio


def measurements(folder: Path) -> pd.DataFrame:
    folder = folder / "laws" / "measurements"
    index = pd.read_csv(folder / "index.csv")
    rows = in_parallel(measurement_row, [(folder, law) for _, law in index.iterrows()])
    rows.append(("Median", "", "", np.median([ratio for *_, ratio in rows])))
    table = pd.DataFrame(rows, columns=["Table", "Source", "Rows", "Error ratio"])
    table["Error ratio"] = table["Error ratio"].map("{:.2f}".format)
    return table


def attempt_parity(n_factors: int, n_columns: int, population_size: int, seed: int) -> Attempt:
    """Learn the sign of a product of normal columns, to under 2% test error."""
    X = np.random.default_rng(seed).normal(size=(2 * PARITY_ROWS, n_columns))
    y = X[:, -n_factors:].prod(axis=1) > 0
    model = BoostedGPClassifier(population_size=population_size, random_state=seed)
    _, seconds = cpu_timed(model.fit, X[:PARITY_ROWS], y[:PARITY_ROWS])
    return model.score(X[PARITY_ROWS:], y[PARITY_ROWS:]) > 0.98, seconds


def evolution(folder: Path) -> pd.DataFrame:
    # This fit compiles the classifier's evolver, and its time is not reported.
    attempt_parity(n_factors=3, n_columns=20, population_size=64, seed=0)
    rows = []
    for n_factors, n_columns in (2, 100), (2, 300), (3, 20), (4, 12):
        row = ["BoostedGPClassifier", f"Parity of {n_factors} columns among {n_columns}"]
        for size in 64, 0:
            jobs = [(n_factors, n_columns, size, seed) for seed in range(N_PARITY_SEEDS)]
            row.append(cell(in_parallel(attempt_parity, jobs)))
        rows.append(row)

    hard_laws = pd.read_csv(folder / "laws" / "hard.csv")
    kinked_functions = "add", "sub", "mul", "min", "max", "abs"
    cases = {
        "Hard laws, up to 5 s": (hard_laws, {"max_time": 5, "max_rounds": 1000}),
        "Laws with kinks": (KINKED_LAWS, {"function_set": kinked_functions}),
    }
    # This untimed fit compiles the regressor's evolver.
    X, y = draw(KINKED_LAWS.iloc[0], TRAINING_ROWS, seed=0)
    DSSGPRegressor(function_set=kinked_functions, random_state=0).fit(X, y)
    for title, (table, parameters) in cases.items():
        row = ["DSSGPRegressor", title]
        for size in 125, 0:
            model = DSSGPRegressor(population_size=size, random_state=0, **parameters)
            row.append(cell(attempt_laws(model.fit, table)))
        rows.append(row)
    return pd.DataFrame(rows, columns=["Model", "Problem", "With evolution", "Without"])

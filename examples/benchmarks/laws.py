"""Recovering known laws beside pyoperon and gplearn, and what evolution adds to boosting.

A file of laws has the columns `formula` and `ranges`, as applied_laws.csv has. Beside it are
hard.csv, of the same kind, and the folder measurements, whose index.csv has each table's `name`,
accepted `form`, `start` and `source`, and whether its errors are `relative`. The folder of tables
is that of suite.py.
"""

import ast
import math
import time
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import command_line, run_parts, seconds, text_columns
from gplearn.genetic import SymbolicRegressor as Gplearn
from pyoperon.sklearn import SymbolicRegressor as Operon
from scipy.optimize import curve_fit
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from suite import read

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, DSSGPRegressor

N_ROWS, LAW_ROWS, MAX_INSTRUCTIONS, EVERY = 5000, 2000, 40, 8
APPLIED = Path(__file__).with_name("applied_laws.csv")
NAMES = {name: getattr(np, name) for name in ("exp", "sqrt", "sin", "cos", "tanh", "log", "pi")}
NAMES |= {"asin": np.arcsin, "tan": np.tan, "log10": np.log10, "min": np.minimum, "max": np.maximum}
# The methods that do nothing when a part of the search is left out.
REGRESSIONS = "search.Search.start_from_regressions", "search.Search.start_from_sums"
EXTENSIONS = "extension.Extender.extensions", "search.Search.start_from_curves"
SNAPPING = ("snapping._batches",)
KINKED = "max(a * b, c * d)", "min(a + b, c * d)", "abs(a * b - c)", "a * max(b, c)"


def draw(law, n_rows, seed, is_wide=False):
    """Return rows and targets. Wide ranges reach beyond those of training at both ends."""
    rng, columns = np.random.default_rng(seed), {}
    for name, *ends in (part.split(":") for part in law.ranges.split()):
        low, high = map(float, ends)
        if is_wide:
            margin = (high - low) / 2
            low, high = low - (margin if low < 0 else low / 2), high + margin
        if getattr(law, "set", None) == "srsd" and low > 0:
            columns[name] = np.exp(rng.uniform(np.log(low), np.log(high), n_rows))
        else:
            columns[name] = rng.uniform(low, high, n_rows)
    with np.errstate(all="ignore"):
        y = eval(law.formula, NAMES | columns)
    return np.column_stack([*columns.values()])[np.isfinite(y)], y[np.isfinite(y)]


def with_noise(y, share, seed=3):
    return y + np.random.default_rng(seed).normal(0, share * np.sqrt(np.mean(y**2)), len(y))


def timed(fit, X, y):
    start = time.process_time()
    return fit(X, y), time.process_time() - start


def attempts(fit, laws, noise=0.0):
    """Return for each law whether a fit recovers it, and its CPU seconds."""
    results = []
    for law in laws.itertuples():
        X, y = draw(law, LAW_ROWS, 0)
        model, elapsed = timed(fit, X, with_noise(y, noise))
        X, y = draw(law, N_ROWS, 2, is_wide=True)
        with np.errstate(all="ignore"):
            errors = np.abs(model.predict(X) - y) / np.maximum(np.abs(y), np.median(np.abs(y)))
        holds = np.mean(errors < max(noise, 1e-4)) >= 0.99
        results.append(
            (holds and getattr(model, "n_instructions_", 0) <= MAX_INSTRUCTIONS, elapsed)
        )
    return pd.DataFrame(results, laws.index, ["recovered", "seconds"])


def ours(**parameters):
    return lambda X, y: DSSGPRegressor(random_state=0, **parameters).fit(X, y)


def boosted(X, y):
    return BoostedGPRegressor(clip=False, random_state=0).fit(X, y)


def operon(limit, max_length=50):
    return Operon(
        allowed_symbols="add,sub,mul,div,pow,sqrt,log,exp,sin,cos,tanh,constant,variable",
        optimizer_iterations=5,
        max_length=max_length,
        max_time=math.ceil(limit),
        max_evaluations=10**9,
        n_threads=1,
        random_state=0,
    )


def fit_gplearn(limit, X, y):
    """It has no time limit, so it gets one generation after another until the time is up."""
    functions = "add", "sub", "mul", "div", "log", "sqrt", "sin", "cos"
    model = Gplearn(generations=1, function_set=functions, warm_start=True, random_state=0)
    deadline = time.process_time() + limit
    while model.fit(X, y) and time.process_time() < deadline:
        model.generations += 1
    return model


def cell(results):
    return f"{results.recovered.sum()} of {len(results)}, {results.seconds.mean():.1f} s"


@cache
def compile_kernels():
    X = np.random.default_rng(0).random((500, 3))
    ours(max_rounds=1)(X, y := with_noise(X[:, 0], 0.01))
    boosted(X, y)


@cache
def default_attempts(path, noise):
    compile_kernels()
    results = attempts(ours(), known := pd.read_csv(path), noise)
    print("Missed:", *known.formula[~results.recovered], sep="\n  ", flush=True)
    return results


def settings(arguments):
    yield "Published", arguments.laws, 0.0
    yield "Applied", APPLIED, 0.0
    yield "Published, 1% noise", arguments.laws, 0.01


def laws(arguments):
    rows = [
        [title, cell(default_attempts(path, noise))] for title, path, noise in settings(arguments)
    ]
    return ["Laws", "DSSGPRegressor"], rows


def hard_laws(arguments):
    """With and without evolution, which both get the same time for a law."""
    hard, rows = pd.read_csv(arguments.laws.with_name("hard.csv")), []
    rows.append(["The defaults", cell(default_attempts(arguments.laws.with_name("hard.csv"), 0.0))])
    for title, size in ("Without evolution", 0), ("With evolution", 125):
        fit = ours(population_size=size, max_time=5, max_rounds=1000)
        rows.append([f"{title}, up to 5 s", cell(attempts(fit, hard))])
    return ["Search", "Hard laws"], rows


def accepted_form(law, X, y, sigma):
    """Return the function of a table that a law's accepted form is, once it is fitted."""

    def curve(rows, *constants):
        return eval(law.form, NAMES | dict(rows) | {f"b{k}": b for k, b in enumerate(constants)})

    start = [*map(float, str(law.start).split())]
    constants, _ = curve_fit(lambda _, *b: curve(X, *b), y, y, start, sigma, maxfev=20_000)
    return lambda rows: curve(rows, *constants)


def measurements(arguments):
    """The error in four folds, over that of the accepted form."""
    compile_kernels()
    folder, rows, ratios = arguments.laws.with_name("measurements"), [], []
    for law in pd.read_csv(folder / "index.csv").itertuples():
        X = pd.read_csv(folder / f"{law.name}.csv").astype(float)
        y = X.pop("target").to_numpy()
        sigma, predictions = y if law.relative else np.ones(len(y)), np.empty((2, len(y)))
        for train, test in KFold(4, shuffle=True, random_state=0).split(X):
            model = DSSGPRegressor(random_state=0).fit(X.iloc[train], y[train], sigma[train] ** -2)
            peer = accepted_form(law, X.iloc[train], y[train], sigma[train])
            predictions[:, test] = model.predict(X.iloc[test]), peer(X.iloc[test])
        own, other = np.linalg.norm((predictions - y) / sigma, axis=1)
        ratios.append(own / other)
        rows.append([law.name, law.source, len(y), f"{own / other:.2f}"])
    rows.append(["Median", "", "", f"{np.median(ratios):.2f}"])
    return ["Table", "Source", "Rows", "Error over the accepted form's"], rows


def law_peers(arguments):
    """A sample of the laws. A peer gets our mean time, rounded up to a whole second."""
    rows = []
    for title, path, noise in settings(arguments):
        own, some = default_attempts(path, noise), pd.read_csv(path)[::EVERY]
        limit = math.ceil(own.seconds.mean())
        fits = boosted, lambda X, y: operon(limit).fit(X, y), partial(fit_gplearn, limit)  # noqa: B023
        rows.append(
            [title, cell(own[::EVERY]), *(cell(attempts(fit, some, noise)) for fit in fits)]
        )
    return ["Laws", "DSSGPRegressor", "BoostedGPRegressor", "pyoperon", "gplearn"], rows


def law_parts(arguments):
    """A sample of the published laws without noise, and some laws with kinks."""
    some = pd.read_csv(arguments.laws)[::EVERY]
    kinked = pd.DataFrame({"formula": KINKED, "ranges": "a:-2:2 b:-2:2 c:-2:2 d:-2:2"})
    functions = "add", "sub", "mul", "min", "max", "abs"
    variants = {
        "All parts": ((), {}),
        "No linear regressions": (REGRESSIONS, {}),
        "No extensions": (EXTENSIONS, {}),
        "No evolution": ((), {"population_size": 0}),
        "No snapping": (SNAPPING, {}),
        "Only evolution and snapping": (REGRESSIONS + EXTENSIONS, {"population_size": 125}),
    }
    rows, default = [], default_attempts(arguments.laws, 0.0)[::EVERY]
    for title, (methods, parameters) in variants.items():
        with ExitStack() as stack:
            for method in methods:
                stack.enter_context(patch(f"skdssgp._symbolic.{method}", lambda *_: ()))
            smooth = attempts(ours(**parameters), some) if methods or parameters else default
            others = attempts(ours(function_set=functions, **parameters), kinked)
        rows.append([title, cell(smooth), cell(others)])
    return ["Search", "Published laws", "Laws with kinks"], rows


def law_budget(arguments):
    """The laws of both files that the defaults miss without noise."""
    paths = arguments.laws, APPLIED
    missed = pd.concat(pd.read_csv(p)[~default_attempts(p, 0.0).recovered] for p in paths)
    return ["Budget", "Recovered"], [["max_rounds=40", cell(attempts(ours(max_rounds=40), missed))]]


def law_rows(arguments):
    compile_kernels()
    rows = []
    for formula in "a * b / c", "a * exp(-0.7 * b / c) + d":
        law = pd.Series({"formula": formula, "ranges": "a:1:5 b:1:5 c:1:5 d:1:5 e:1:5"})
        for noise in 0.0, 0.01:
            tables = (draw(law, n_rows, 0) for n_rows in (LAW_ROWS, 10**6))
            few, many = (timed(ours(), X, with_noise(y, noise))[1] for X, y in tables)
            rows.append([formula, f"{noise:.0%}", f"{few:.2f}", f"{many:.2f}", f"{many / few:.1f}"])
    return ["Law", "Noise", "2,000 rows (s)", "A million rows (s)", "Ratio"], rows


def n_nodes(text):
    """Return a formula's length as pyoperon counts it: a number times a column is one node."""

    def count(node):
        match node:
            case ast.BinOp(ast.Constant(), ast.Mult(), ast.Name()) | ast.Call(ast.Attribute()):
                return 1
            case ast.BinOp(left, _, right):
                return 1 + count(left) + count(right)
            case ast.Call(_, arguments):
                return 1 + sum(map(count, arguments))
        return count(node.operand) if isinstance(node, ast.UnaryOp) else 1

    plain = "x".join(text.split("`")[::2])
    return count(ast.parse(plain, mode="eval").body)


def formula_tables(arguments):
    """The first of three folds. pyoperon gets our time on the table, and our formula's length."""
    compile_kernels()
    index, rows, ratios = pd.read_csv(arguments.tables / "index.csv"), [], []
    for name in index.name[index.task == "regression"]:
        X, y = read(arguments.tables, "regression", name)
        train, test = next(KFold(3, shuffle=True, random_state=0).split(X))
        model, elapsed = timed(ours(), X.iloc[train], y[train])
        length = max(n_nodes(model.formula_), 10)
        encoder = TargetEncoder(target_type="continuous"), text_columns(X)
        coded = make_column_transformer(encoder, remainder=SimpleImputer(strategy="median"))
        peer = make_pipeline(coded, StandardScaler(), operon(elapsed, length))
        peer.fit(X.iloc[train], y[train].astype(float))
        predictions = (np.nan_to_num(m.predict(X.iloc[test]), nan=y.mean()) for m in (model, peer))
        own, other = (root_mean_squared_error(y[test], values) for values in predictions)
        ratios.append(own / other)
        rows.append(
            [name, f"{elapsed:.1f}", length, f"{own:.4g}", f"{other:.4g}", f"{own / other:.3f}"]
        )
    rows.append(["Geometric mean", "", "", "", "", f"{np.exp(np.log(ratios).mean()):.3f}"])
    return ["Table", "Seconds", "Length", "Our RMSE", "pyoperon's", "Ratio"], rows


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
    parser.add_argument("laws", type=Path, help="file of published laws")
    parser.add_argument("tables", type=Path, help="folder of tables")
    parser.add_argument("--seeds", type=int, default=5)
    parts = [laws, hard_laws, measurements, law_peers, law_parts, law_budget, law_rows]
    parts += [formula_tables, evolution]
    run_parts(parser, parts)

"""The study of Curry, Lichodzijewski and Heywood (2007), and the strategies under its fitness."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from common import PAPER_TABLES, Split, as_array, cpu_timed, in_parallel, read_paper_table, recoded

from skdssgp import BalancedBlockGPClassifier, CascadeGPClassifier, DSSGPClassifier, subsets
from skdssgp.metrics import detection_rate, false_positive_rate

N_SEEDS = {"adult": 12, "census": 30, "shuttle": 12, "kdd99": 6}
N_CASCADE_SEEDS = 3
N_STRATEGY_SEEDS = 5
ALGORITHMS = {
    "RSS-DSS": DSSGPClassifier,
    "Balanced block": BalancedBlockGPClassifier,
    "Cascade": CascadeGPClassifier,
}
MEASURES = {
    "training_error": "Training error",
    "test_error": "Test error",
    "detection_rate": "Detection rate",
    "false_positive_rate": "False positive rate",
}
STRATEGIES = (
    subsets.FullData,
    subsets.RandomSubset,
    subsets.ClassBalancedSubset,
    subsets.DynamicSubset,
    subsets.HierarchicalDSS,
    subsets.BalancedBlockDSS,
    subsets.LimitedErrorFitness,
    subsets.TopologySubset,
)


@cache
def read_arrays(folder: Path, name: str) -> Split:
    return recoded(read_paper_table(folder, name), as_array)


def run_as_published(folder: Path, name: str, algorithm: str, seed: int) -> dict:
    X, y, X_test, y_test = read_arrays(folder, name)
    block_size = 5000 if name == "kdd99" else 1000
    model = ALGORITHMS[algorithm].as_published(block_size=block_size, random_state=seed).fit(X, y)
    predicted = model.predict(X_test)
    # The paper takes the larger class as the positive one.
    majority = bool(y.mean() > 0.5)
    return {
        "algorithm": algorithm,
        "training_error": 100 * (1 - model.score(X, y)),
        "test_error": 100 * np.mean(predicted != y_test),
        "detection_rate": 100 * detection_rate(y_test, predicted, pos_label=majority),
        "false_positive_rate": 100 * false_positive_rate(y_test, predicted, pos_label=majority),
        "degenerate": bool(model.runs_["degenerate"][model.runs_["kept"]][-1]),
    }


def quartiles(values: pd.Series) -> str:
    return " / ".join(f"{value:.2f}" for value in values.quantile([0.25, 0.5, 0.75]))


def study(folder: Path) -> pd.DataFrame:
    paper = pd.read_csv(Path(__file__).with_name("paper.csv"), index_col=["data", "algorithm"])
    rows = []
    for name in N_SEEDS:
        jobs = [(folder, name, "Cascade", seed) for seed in range(N_CASCADE_SEEDS)]
        for algorithm in "RSS-DSS", "Balanced block":
            jobs += [(folder, name, algorithm, seed) for seed in range(N_SEEDS[name])]
        results = pd.DataFrame(in_parallel(run_as_published, jobs))
        for algorithm in ALGORITHMS:
            printed = paper.loc[name, algorithm][[*MEASURES, "degenerate"]]
            rows.append([PAPER_TABLES[name], algorithm, "paper", *printed])

            runs = results[results["algorithm"] == algorithm]
            cells = [quartiles(runs[measure]) for measure in MEASURES]
            rows.append(["", "", "ours", *cells, f"{runs['degenerate'].sum()} of {len(runs)}"])
    columns = ["Table", "Algorithm", "Source", *MEASURES.values(), "Degenerate"]
    return pd.DataFrame(rows, columns=columns)


def run_strategy(folder: Path, name: str, kind: type, seed: int) -> tuple[float, float, float]:
    """Return the test error in per cent, the row evaluations and the CPU seconds."""
    X, y, X_test, y_test = read_paper_table(folder, name)
    model = DSSGPClassifier(strategy=kind(), fitness="sse", n_runs=1, random_state=seed)
    _, seconds = cpu_timed(model.fit, X, y)
    return 100 * (1 - model.score(X_test, y_test)), model.runs_["row_evaluations"].sum(), seconds


def strategies(folder: Path) -> pd.DataFrame:
    rows = []
    for kind in STRATEGIES:
        row = {"Strategy": kind.__name__}
        for name in "adult", "thyroid":
            jobs = [(folder, name, kind, seed) for seed in range(N_STRATEGY_SEEDS)]
            error, evaluations, seconds = np.median(in_parallel(run_strategy, jobs), axis=0)
            title = PAPER_TABLES[name]
            row[f"{title}: test error"] = f"{error:.2f}"
            row[f"{title}: cost"] = f"{evaluations / 1e6:.0f} M, {seconds:.2f} s"
        rows.append(row)
    return pd.DataFrame(rows)

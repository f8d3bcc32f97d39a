"""Does subset selection beat training on all rows, at an equal number of row evaluations?"""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
from common import as_array, command_line, lightgbm, load, seconds, write_table
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from skdssgp import DSSGPClassifier, subsets
from skdssgp.subsets import SubsetStrategy

BUDGETS = 10**6, 10**7, 10**8
# Each strategy, with its own limit on the length of a run lifted.
ENDLESS = {
    subsets.FullData: {"max_subsets": 10**9},
    subsets.RandomSubset: {"max_subsets": 10**9},
    subsets.ClassBalancedSubset: {"max_subsets": 10**9},
    subsets.DynamicSubset: {"max_subsets": 10**9},
    subsets.HierarchicalDSS: {"max_blocks": 10**9},
    subsets.BalancedBlockDSS: {"max_blocks": 10**9, "tol": 0},
    subsets.LimitedErrorFitness: {"max_subsets": 10**9},
    subsets.TopologySubset: {"max_blocks": 10**9},
}


class Shortened(SubsetStrategy):
    """The first ``n_subsets`` subsets of another strategy."""

    def __init__(self, strategy, n_subsets):
        self.strategy = strategy
        self.n_subsets = n_subsets

    def visits(self, y, rng):
        plan, left, outcome = clone(self.strategy).visits(y, rng), self.n_subsets, None
        while left:
            handed, kept = plan.send(outcome), []
            for visit in handed if isinstance(handed, list) else [handed]:
                if left:
                    kept.append(replace(visit, n_subsets=min(visit.n_subsets, left)))
                    left -= kept[-1].n_subsets
            outcome = yield kept if isinstance(handed, list) else kept[0]


def measure(strategy, data, seeds):
    """Medians of the row evaluations, the time of the run, the test error and the AUC."""
    X, y, X_test, y_test = data
    results = []
    for seed in range(seeds):
        model = DSSGPClassifier(strategy=strategy, fitness="sse", n_runs=1, random_state=seed).fit(
            X, y
        )
        scores, runs = model.decision_function(X_test), model.runs_
        error = 100 * np.mean((scores > 0) != y_test)
        results.append(
            (*runs["row_evaluations"], *runs["fit_time"], error, roc_auc_score(y_test, scores))
        )
    return np.median(results, axis=0)


def curve(kind, data, seeds):
    """A point for each budget. Trial runs show how many subsets it pays for."""
    strategy, n_subsets, points = kind(**ENDLESS[kind]), 20, []
    spent = measure(Shortened(strategy, n_subsets), data, 1)[0]
    for budget in BUDGETS:
        for n_seeds in 1, seeds:
            n_subsets = max(round(n_subsets * budget / spent), 1)
            spent, *rest = measure(Shortened(strategy, n_subsets), data, n_seeds)
        points.append((spent, *rest))
    return np.array(points)


def draw(curves, path):
    figure, grid = plt.subplots(
        2, 2, figsize=(9, 6.5), layout="constrained", sharex="col", sharey="row"
    )
    for name, points in curves.items():
        style = {"color": "k", "linewidth": 2.5} if name == "FullData" else {}
        for (row, column), ax in np.ndenumerate(grid):
            ax.semilogx(
                points[:, column], points[:, 2 + row], "o-", label=name, markersize=4, **style
            )
    grid[0, 0].set(ylabel="test error, %")
    grid[1, 0].set(ylabel="AUC", xlabel="row evaluations")
    grid[1, 1].set(xlabel="time, in LightGBM fits")
    figure.legend(
        *grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    data = load(arguments.data, "adult")
    peer = np.median([seconds(lightgbm().fit, as_array(data[0]), data[1]) for _ in range(5)])
    curves, rows = {}, []
    for kind in ENDLESS:
        points = curves[kind.__name__] = curve(kind, data, arguments.seeds) / [1, peer, 1, 1]
        spent, time, error, area = measure(kind(), data, arguments.seeds)
        defaults = f"{spent / 1e6:.0f}", f"{time / peer:.1f}", f"{error:.2f}", f"{area:.3f}"
        rows.append([kind.__name__, *(f"{e:.2f}" for e in points[:, 2]), *defaults])
    header = [f"Error at {budget // 10**6} M" for budget in BUDGETS]
    write_table(
        arguments.out / "strategies.csv",
        ["", *header, "Defaults: M evaluations", "time", "error", "AUC"],
        rows,
    )
    draw(curves, arguments.out / "strategies.png")

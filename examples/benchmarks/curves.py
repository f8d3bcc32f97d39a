"""Loss against row evaluations for four ways of choosing rows, under the paper's fitness."""

import matplotlib.pyplot as plt
import numpy as np
from common import TITLES, command_line, load, write_table

from skdssgp import DSSGPClassifier
from skdssgp.subsets import BalancedBlockDSS, FullData, HierarchicalDSS, RandomSubset

NAMES = "thyroid", "census", "shuttle"
STRATEGIES = (
    RandomSubset(),
    HierarchicalDSS(max_blocks=4000),
    BalancedBlockDSS(max_blocks=4000, tol=0),
    FullData(max_subsets=2000),
)
GRID = np.geomspace(1e5, 1e10, 201)


def curves(model, X, y, n_seeds):
    """Each seed's least loss after each number of evaluations in `GRID`; NaN before its first."""
    rows = []
    for seed in range(n_seeds):
        history = model.set_params(random_state=seed).fit(X, y).history_
        losses = np.append(np.nan, np.minimum.accumulate(history["loss"]))
        rows.append(losses[history["row_evaluations"].searchsorted(GRID, "right")])
    return np.array(rows)


def evaluations_to(losses, level):
    """The evaluations after which the seeds' mean loss is at most a level, or NaN."""
    (reached,) = np.nonzero(losses.mean(axis=0) <= level)
    return GRID[reached[0]] if len(reached) else np.nan


def standard_error(losses):
    return losses.std(axis=0, ddof=1) / np.sqrt(len(losses))


def summary(by_strategy):
    """Each strategy's final loss, and its evaluations to that of random subsets, over theirs."""
    random = by_strategy["RandomSubset"]
    # The last small gains of a mean come from single seeds, so a standard error is allowed.
    level = random[:, -1].mean() + standard_error(random)[-1]
    for losses in by_strategy.values():
        share = evaluations_to(losses, level) / evaluations_to(random, level)
        final = f"{100 * losses[:, -1].mean():.2f} ± {100 * standard_error(losses)[-1]:.2f}"
        yield f"{final} ({'never' if np.isnan(share) else f'{share:.2g}'})"


def draw(ax, by_strategy):
    for name, losses in by_strategy.items():
        mean, error = losses.mean(axis=0), standard_error(losses)
        shown = 2 * evaluations_to(losses, mean[-1]) >= GRID
        ax.loglog(GRID[shown], mean[shown], label=name)
        ax.fill_between(GRID[shown], (mean - error)[shown], (mean + error)[shown], alpha=0.25)


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    figure, axes = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained")
    model, rows = DSSGPClassifier(fitness="sse", n_runs=1), []
    for name, ax in zip(NAMES, axes, strict=True):
        X, y, *_ = load(arguments.data, name)
        by_strategy = {
            type(strategy).__name__: curves(
                model.set_params(strategy=strategy), X, y, arguments.seeds
            )
            for strategy in STRATEGIES
        }
        rows.append([TITLES[name], *summary(by_strategy)])
        draw(ax, by_strategy)
        ax.set(title=TITLES[name], xlabel="row evaluations", ylabel="training error")
    write_table(arguments.out / "curves.csv", ["", *by_strategy], rows)
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    figure.savefig(arguments.out / "curves.png", dpi=90)

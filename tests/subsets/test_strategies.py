"""One contract for every strategy, and the paper's equations."""

import copy
import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from skdssgp import CascadeGPClassifier, DSSGPClassifier, subsets
from skdssgp._kernels.layout import VisitReport
from skdssgp._kernels.schedule import next_block, record_visit
from skdssgp._kernels.topology import update_links
from skdssgp.subsets import BalancedBlockDSS, HierarchicalDSS, Outcome, SubsetStrategy, Visit
from skdssgp.subsets._blocks import StratifiedBlocks, shuffled
from skdssgp.subsets._topology import weakly_linked
from tests.helpers import curved, linear
from tests.problems import evolved, problem_of

HardAndRandom = runpy.run_path(
    Path(__file__).parents[2] / "examples" / "plot_custom_strategy.py", run_name="example"
)["HardAndRandom"]
STRATEGIES = [
    subsets.FullData(max_subsets=300),
    subsets.RandomSubset(max_subsets=600),
    subsets.ClassBalancedSubset(max_subsets=600),
    subsets.DynamicSubset(max_subsets=600),
    subsets.HierarchicalDSS(max_blocks=60),
    subsets.BalancedBlockDSS(max_blocks=60),
    subsets.LimitedErrorFitness(max_subsets=600),
    subsets.TopologySubset(max_blocks=40),
    HardAndRandom(n_steps=200),
]
every_strategy = pytest.mark.parametrize("strategy", STRATEGIES, ids=lambda s: type(s).__name__)


@every_strategy
@pytest.mark.parametrize("fitness", ["sse", "wmw", "error"])
@pytest.mark.slow
def test_a_strategy_learns(strategy, fitness):
    model = DSSGPClassifier(strategy=strategy, fitness=fitness, n_runs=2, random_state=0).fit(
        *linear()
    )
    # A count of errors gives a short search little to climb. One class for all would score 0.63.
    assert model.score(*linear(seed=1)) > (0.72 if fitness == "error" else 0.87)


@every_strategy
def test_a_strategy_finds_terms_under_the_log_loss(strategy):
    model = DSSGPClassifier(strategy=strategy, n_runs=1, random_state=0).fit(*curved(2000))
    assert model.score(*curved(seed=1)) > 0.8


@every_strategy
def test_a_strategy_is_reproducible_and_left_unchanged(strategy):
    problem, before = problem_of(linear(300)[0]), copy.deepcopy(vars(strategy))
    first, second = (evolved(problem, strategy)[0].population.genes for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert vars(strategy) == before


class Counting(HierarchicalDSS):
    def visits(self, y, rng):
        assert not hasattr(self, "used")
        self.used = True
        return super().visits(y, rng)


def test_each_run_gets_a_clone_of_the_strategy():
    strategy = Counting(max_blocks=5)
    model = CascadeGPClassifier(n_layers=2, n_runs=2, strategy=strategy, random_state=0)
    assert model.fit(*linear(300)).strategy is strategy and not hasattr(strategy, "used")


@every_strategy
@pytest.mark.filterwarnings("ignore:The fitted model predicts only")
@pytest.mark.parametrize("n_rows", [2, 3, 30])
@pytest.mark.slow
def test_a_strategy_takes_tiny_tables(strategy, n_rows):
    X = np.arange(n_rows)[:, None]
    y = X[:, 0] == n_rows - 1
    model = DSSGPClassifier(strategy=strategy, random_state=1)
    assert model.fit(X, y).decision_function(X).argmax() == n_rows - 1
    assert model.set_params(fitness="sse").fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("strategy", STRATEGIES[:-1], ids=repr)
def test_a_strategy_names_a_bad_parameter(strategy):
    for name in strategy.get_params():
        with pytest.raises(ValueError, match=name):
            DSSGPClassifier(strategy=clone(strategy).set_params(**{name: -1})).fit(*linear(50))


def test_strategy_parameters_can_be_tuned():
    model = DSSGPClassifier(
        strategy=subsets.RandomSubset(max_subsets=200), n_runs=1, random_state=0
    )
    search = GridSearchCV(model, {"strategy__subset_size": [1, 100]}, cv=2, scoring="roc_auc")
    assert search.fit(*curved()).best_params_ == {"strategy__subset_size": 100}


def test_a_flat_parameter_that_the_strategy_lacks_is_an_error():
    with pytest.raises(ValueError, match="block_size is set, but FullData"):
        DSSGPClassifier(strategy=subsets.FullData(), block_size=10).fit(*linear(50))


class Handing(SubsetStrategy):
    def __init__(self, what):
        self.what = what

    def visits(self, y, rng):
        yield self.what


@pytest.mark.parametrize(
    ("what", "message"),
    [
        (Visit([0, 50]), "from 0 to 49; got 50"),
        (Visit([-1]), "got -1"),
        (Visit([]), "non-empty"),
        (Visit([0.5]), "integer indices"),
        (Visit(np.ones(50, bool)), "integer indices"),
        (Visit([[0]]), "one-dimensional"),
        (Visit(None), "may be None only"),
        (Visit([0], n_subsets=0), "n_subsets"),
        (Visit([0], subset_size=0), "subset_size"),
        (Visit([0], weights=[np.nan]), "weights"),
        (np.arange(3), "must yield a Visit"),
        ([], "must yield a Visit"),
    ],
)
def test_a_bad_visit_is_refused(what, message):
    with pytest.raises(ValueError, match=f"Handing: .*{message}"):
        DSSGPClassifier(strategy=Handing(what)).fit(*linear(50))


def drive(strategy, y, error):
    """All the visits of a strategy that is always told of the same share of errors."""
    plan, seen, outcome = strategy.visits(y, np.random.default_rng(0)), [], None
    try:
        while True:
            seen.append(visit := plan.send(outcome))
            wrong = np.arange(len(visit.rows)) % round(1 / error) == 0
            outcome = Outcome(wrong, np.arange(2), np.ones(2))
    except StopIteration:
        return seen


def balanced_schedule(n_partitions, tol=0.0):
    """Two classes with this many partitions of ten rows each."""
    strategy = BalancedBlockDSS(block_size=20, minority_fraction=0.5, tol=tol, n_iter_no_change=3)
    return strategy._schedule(np.arange(20 * n_partitions) % 2 == 0, np.random.default_rng(0))


def test_equation_1():
    schedule, counts = balanced_schedule(3), np.zeros(3)
    partitions = schedule.partitions[:3]
    partitions["difficulty"] = 1, 1, 2
    chances = [0.7 * 0.25 + 0.3 * 0.5, 0.7 * 0.25 + 0.3 * 0.4, 0.7 * 0.5 + 0.3 * 0.1]
    for _ in range(5000):
        partitions["age"] = 5, 4, 1
        next_block(schedule)
        counts[chosen := schedule.classes["chosen"][0]] += 1
    np.testing.assert_allclose(counts / 5000, chances, atol=0.02)
    assert partitions["age"].tolist() == [1 if k == chosen else (6, 5, 2)[k] for k in range(3)]


def test_equations_2_to_4():
    next_block(schedule := balanced_schedule(1))
    record_visit(
        schedule, VisitReport(np.zeros(20, bool), np.array([3, 10, 9]), np.array([0, 0.2, 0.5]))
    )
    expected = [0.1 * 0.5 + 0.9 * (0.1 * 0 + 0.9 * 1), 0.1 * 0.2 + 0.9 * 1]
    np.testing.assert_allclose(schedule.partitions["difficulty"], expected)


def test_equation_5():
    visits = drive(BalancedBlockDSS(block_size=160, max_blocks=20), np.arange(160) < 60, 0.25)
    assert (visits[0].n_subsets, visits[-1].n_subsets) == (100, 100 / 2 * (0.25 + 0.25))


def test_equations_6_to_8():
    schedule, averages, n_left = balanced_schedule(1, tol=0.09), [], []
    for n_wrong in 4, 3, 3, 3, 3:
        next_block(schedule)
        record_visit(schedule, VisitReport(np.arange(20) % 10 < n_wrong, np.arange(0), np.ones(0)))
        averages.append(schedule.classes["average_change"][0])
        n_left.append(schedule.settings["n_left"][0])
    np.testing.assert_allclose(averages[:3], [0.06 + 0.9, 0.01 + 0.864, 0.7866])
    assert n_left == [99, 98, 97, 96, 0]


def test_settled_errors_stop_a_run_but_first_visits_do_not():
    assert 30 < len(drive(BalancedBlockDSS(), np.arange(1000) < 375, 0.25)) < 100
    assert (
        len(drive(BalancedBlockDSS(block_size=10, max_blocks=100), np.arange(10**5) < 4e4, 1))
        == 100
    )


@pytest.mark.parametrize("fraction", [0.375, 0.2])
@pytest.mark.parametrize("n_partitions", [0.1, 1, 4])
def test_a_balanced_block_gives_the_minority_its_share(fraction, n_partitions):
    y = np.arange(100_000) < 1000 * fraction * n_partitions
    for visit in drive(BalancedBlockDSS(minority_fraction=fraction, max_blocks=10), y, 0.5):
        assert y[visit.rows].mean() == pytest.approx(fraction, abs=0.002)
        assert len(visit.rows) == pytest.approx(1000, abs=5)


def test_a_block_gets_subsets_by_its_last_error():
    visits = drive(HierarchicalDSS(block_size=100, max_blocks=30), np.arange(300) < 90, 0.1)
    assert sorted(visit.n_subsets for visit in visits) == [10] * 27 + [100] * 3


def test_blocks_are_stratified_and_cover_every_row():
    y = np.arange(1000) >= 900
    blocks = StratifiedBlocks(y, 100, np.random.default_rng(0))
    assert [y[blocks[k]].sum() for k in range(blocks.count)] == [10] * 10
    assert sorted(np.concatenate([blocks[k] for k in range(10)])) == list(range(1000))


def test_a_huge_table_is_read_in_runs_of_neighbours():
    rows = shuffled(np.arange(1_000_000), 20_000_000, np.random.default_rng(0))
    assert np.mean(np.diff(rows) == 1) > 0.95
    assert len(np.unique(rows)) == len(rows)


def test_topology_avoids_linked_rows():
    links = np.kron(np.eye(3), np.ones((4, 4))).astype(np.float32)
    assert sorted(case // 4 for case in weakly_linked(links, 3, np.random.default_rng(0))) == [
        0,
        1,
        2,
    ]


def test_links_decay_and_grow_among_the_chosen_rows():
    rng = np.random.default_rng(0)
    links, chosen = rng.random((9, 9), np.float32), np.array([7, 0, 4])
    solved = rng.random(3, np.float32)
    expected = links * 0.7
    expected[np.ix_(chosen, chosen)] += np.outer(solved, solved)
    update_links(links, 0.7, chosen, solved)
    np.testing.assert_allclose(links, expected, rtol=1e-6)

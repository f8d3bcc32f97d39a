"""The DSS classifiers' proposer: terms that evolve on the rows that a subset strategy chooses."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from ..._evolution.evolver import EvolutionParams, Evolver
from ..._evolution.members import Members
from ..._evolution.primitives import PrimitiveSet
from ..._evolution.strategy_runner import LastVisit, record_visit, run_strategy
from ..._evolution.workspace import Workspace
from ..._formula.signs import weight_sign
from ..._glm.design import Candidates
from ..._glm.penalty import TermTraits
from ..._glm.rows import Rows
from ..._glm.solver import StepwiseGLM
from ..._kernels.factors import HINGE_OVER, HINGE_UNDER, LINEAR, MAX_BINS
from ..._kernels.layout import DIFFICULTY, TARGET
from ..._model.features import NumericFeature
from ..._model.operators import Op
from ..._model.program import Program
from ..._model.state import LastPopulation
from ..._training.history.recorder import HistoryRecorder
from ..._training.parallel.stopping import StopToken
from ..._training.preprocessing.problem import Problem
from ..._training.preprocessing.thresholds import candidate_thresholds
from ..._training.sums import read_features
from ..._training.working_set import difficulty
from ..._utils.floats import TINY
from ..._utils.memory import MAX_CELLS, rows_in_budget
from ..._utils.typing import Floats, Floats32, Indices
from ...subsets._priorities import has_own_priorities
from ..constraints.rules import TermRules
from ..constraints.support import with_supported_cuts
from ..params import TrainerParams
from ..rows import LoadedRows
from ..splits import SplitRows
from ..sums import WeightedSum
from ..terms import Term, line
from ..variables import Variable
from .kinds import allowed_kinds, with_ends
from .layers import LayerInputs
from .protocol import Proposal, Round

# The rows from which the thresholds are taken.
_CUT_ROWS = 10_000
# The most thresholds of a feature.
_N_CUTS = 63
# The tournaments that a population gets for each member. Several short searches find more different
# terms than a long one, which converges on its best.
_N_TOURNAMENTS = 2
# The best programs of a round, which are offered to the solver.
_N_PROPOSED = 36
# The conditions and hinges of those that are offered too. A program's fitness takes no account of
# the terms that the sum has, so it may be a useful part plus what makes up for them.
_N_PARTS = 18
# The rows on which members are ranked at first, if the working set has over twice as many.
_RANKING_ROWS = 4096


@dataclass(frozen=True)
class EvolverSearch:
    """The evolver's settings, the populations of a round for one output, and the most layers."""

    evolution: EvolutionParams
    n_populations: int
    n_layers: int

    def variables(
        self,
        problem: Problem,
        params: TrainerParams,
        baseline: Floats,
        rng: np.random.Generator,
        stop: StopToken,
    ) -> tuple[list[Variable], list[Program]]:
        sample = problem.take(problem.sample(_CUT_ROWS, rng).rows)
        variables = [
            Variable(k, cuts[: MAX_BINS - 1], _kinds(sample, k, params.ops))
            for k, cuts in enumerate(candidate_thresholds(sample, rng, _N_CUTS))
        ]
        if variables and (min_support := params.constraints.min_support) > 1:
            variables = with_supported_cuts(problem, variables, params.ops, min_support)
        return variables, []

    def proposer(
        self,
        split: SplitRows,
        rules: TermRules,
        params: TrainerParams,
        rng: np.random.Generator,
        stop: StopToken,
    ) -> "EvolvedProposer":
        return EvolvedProposer(self, split, rules, params, rng=rng, stop=stop)


def _kinds(sample: Problem, place: int, ops: tuple[Op, ...]) -> tuple[bool, ...]:
    """Return a feature's `allowed_kinds`. Its straight line is always part of the linear model."""
    if not isinstance(feature := sample.features[place], NumericFeature):
        return (True,) * (LINEAR + 1)
    (values,) = read_features(sample, [place], np.arange(len(sample.y)))
    return *allowed_kinds(with_ends(values, feature), ops)[:LINEAR], True


class Offspring(NamedTuple):
    """Some members as candidate terms, and the inputs that they read."""

    members: Members
    inputs: LayerInputs

    @property
    def sizes(self) -> list[int]:
        return self.inputs.sizes(self.members.code, self.members.starts)

    def program(self, place: int) -> Program:
        """Return a candidate as a program on the features."""
        program = self.inputs.inlined(self.members.program(place).rounded())
        # A weight may have either sign, so minus an input is no new term.
        if len(program) == 1 and program.instructions[0].op is Op.SUB and program.inputs:
            return Program.of_input(*program.inputs)
        return program

    def decoded(self) -> LastPopulation:
        return self.members.decoded(0, self.program)


class _ClassSearch(NamedTuple):
    """The evolver of one class, and its strategy's visits, which pause after each population."""

    evolver: Evolver
    visits: Iterator[LastVisit]


class EvolvedProposer:
    """Evolves terms for each class against the rest, under a clone of the strategy for each.

    This is the paper's hierarchy with one more level: the strategy draws its blocks from the
    working set. One that knows nothing of working sets draws them from the table.
    """

    def __init__(
        self,
        search: EvolverSearch,
        split: SplitRows,
        rules: TermRules,
        params: TrainerParams,
        rng: np.random.Generator,
        stop: StopToken,
    ) -> None:
        self.layer = 0
        self.row_evaluations = 0
        self._search = search
        self._evolution = search.evolution
        if most := params.constraints.max_columns:
            # An instruction reads one column, so no program this short can read too many.
            most = min(most, search.evolution.max_length)
            self._evolution = replace(search.evolution, page_size=1, max_pages=most)
        self._rules = rules
        self._params = params
        self._rng = rng
        self._stop = stop
        n_features = len(rules.variables.features)
        self._training = _on_first_features(split.training, n_features)
        self._table: Problem | None = None
        if params.strategy and not has_own_priorities(params.strategy):
            table = _on_first_features(split.everything, n_features)
            if len(split.training.y) < len(table.y):
                table = table.without_weight(split.held_out_rows)
            # Each class's strategy keeps a list of all the rows, so many classes get only a sample.
            self._table = table.subsampled(rows_in_budget(params.loss.n_outputs, 1), rng)
        features = rules.variables.variables[:n_features]
        self._features = LayerInputs([feature.cuts for feature in features])
        self._heavy_tailed = [
            k for k, f in enumerate(features) if not (f.kinds[HINGE_OVER] and f.kinds[HINGE_UNDER])
        ]
        self._terms: dict[Program, Term] = {Program.of_input(k): line(k) for k in range(n_features)}
        self._programs = {term: program for program, term in self._terms.items()}
        self._last_visit: LastVisit | None = None
        self._last_population: Offspring | None = None
        self._begin_layer(self._features)

    def _begin_layer(self, inputs: LayerInputs) -> None:
        self._inputs = inputs
        self._primitives = PrimitiveSet(self._evolution.ops, len(inputs.cuts), inputs.cuts)
        self._searches: dict[int, _ClassSearch] = {}
        self._has_ended = np.zeros(self._params.loss.n_outputs, bool)
        self._n_visits = 0

    def use_rows(self, working: LoadedRows) -> None:
        self._rows = working.rows
        self._tiles: Workspace | None = None
        if not self._table:
            self._searches = {}

    def _load_rows(self) -> Workspace:
        """Return the working set as tiles, on which the candidates are run."""
        if not self._tiles:
            rows = self._rows
            working = replace(self._training.take(rows.indices), weights=rows.weights)
            self._tiles = Workspace(working, self._inputs.terms, squashes=False)
            self._tiles.load(0, [len(rows)], np.arange(len(rows)), rows.y[0], rows.weights)
            self._ranking = self._tiles.empty_copy()
            self._visited = self._table or working
        return self._tiles

    def _ranking_rows(self, glm: StepwiseGLM, size: int) -> tuple[Indices, Rows, Workspace]:
        """Return the places of the rows on which members are ranked, those rows, and their tiles.

        Of a large working set, they are drawn by difficulty.
        """
        rows = glm.rows
        tiles = self._load_rows()
        if len(rows) <= 2 * size:
            return np.arange(len(rows)), rows, tiles
        sizes = difficulty(rows, glm.scores) * rows.weights
        places, rows = rows.sample(sizes, size, self._rng)
        self._ranking.load(0, [len(rows)], places, rows.y[0], rows.weights)
        return places, rows, self._ranking

    def propose(self, glm: StepwiseGLM, round_: Round) -> Proposal | None:
        """Return the best members of some new populations, or None if no strategy goes on.

        The classes share the populations by how much error each has left.
        """
        if not round_.number:
            return None
        gradients = np.abs(glm.derivatives()[0])
        n_ranked = round(_RANKING_ROWS * math.sqrt(round_.growth))
        places, ranked, ranking = self._ranking_rows(glm, n_ranked)
        difficulties = gradients[:, places] / (glm.rows.weights[places] + np.float32(TINY))
        probabilities = self._probabilities(glm)
        # The time grows with only the root of the classes.
        n_populations = round(self._search.n_populations * math.sqrt(len(gradients)))
        best: list[Members] = []
        while not best and not self._has_ended.all():
            errors = ((gradients.sum(axis=1, dtype=float) + TINY) * ~self._has_ended).cumsum()
            marks = (np.arange(n_populations) + self._rng.random()) / n_populations
            outputs = self._rng.permutation(errors.searchsorted(marks * errors[-1])).tolist()
            for place, output in enumerate(outputs):
                # Every other population starts from products of the sum's terms.
                parents = [] if place % 2 else self._parents(glm.terms)
                if not (evolver := self._evolved(output, probabilities[output], parents)):
                    self._has_ended[output] = True
                    continue
                ranking.store(TARGET, 2 * ranked.y[output] - 1)
                ranking.store(DIFFICULTY, difficulties[output])
                before = evolver.row_evaluations
                members = evolver.members(ranking, len(ranked))
                self.row_evaluations += evolver.row_evaluations - before
                chosen = members.best(math.ceil(_N_PROPOSED / n_populations))
                best += [chosen, chosen.parts(math.ceil(_N_PARTS / n_populations))]
                self._last_population = Offspring(members.take(slice(evolver.size)), self._inputs)
        if not best:
            return None
        return self._proposal(Offspring(Members.joined(best), self._inputs), glm)

    def _probabilities(self, glm: StepwiseGLM) -> Floats32:
        """Return the sum's probabilities on the rows that are visited, by output and row."""
        loss = self._params.loss
        scores = glm.scores
        if table := self._table:
            everything = replace(table, features=self._rules.problem.features)
            rows = everything.rows(loss, np.arange(len(table.y)), np.ones(len(table.y)))
            scores = WeightedSum(self._rules.variables, glm.terms, glm.weights).scores(
                everything, rows
            )
        return loss.inverse_link(scores)

    def _evolved(
        self, output: int, probabilities: Floats32, parents: Sequence[Program]
    ) -> Evolver | None:
        """Return the evolver of an output after a new population's visits, if it had any left."""
        if output not in self._searches:
            problem = self._visited.against_rest(self._params.loss.class_indices[output])
            if np.count_nonzero(problem.totals) < 2:
                return None
            self._make_room()
            self._searches[output] = self._class_search(problem)
        evolver, visits = self._searches[output]
        evolver.add_to(probabilities.copy())  # a view would keep those of all the classes
        self._populate(evolver, parents)
        n_evaluated = evolver.row_evaluations
        n_visits = int(evolver.run["n_visits"])
        if not (visit := next(visits, None)):
            return None
        self.row_evaluations += evolver.row_evaluations - n_evaluated
        self._n_visits += visit.step - n_visits
        rows = self._visited.table.original(visit.rows)
        self._last_visit = LastVisit(self._n_visits, rows, visit.outcome)
        return evolver

    def _make_room(self) -> None:
        """Forget the oldest searches while they exceed the memory budget, as many classes may."""
        sizes = {k: search.evolver.workspace.memory.size for k, search in self._searches.items()}
        while sum(sizes.values()) > MAX_CELLS:
            oldest = next(iter(sizes))
            del sizes[oldest], self._searches[oldest]

    def _parents(self, terms: Sequence[Term]) -> list[Program]:
        """Return the programs of those terms that a member can hold with one more instruction."""
        programs = (self._programs[term] for term in terms if term in self._programs)
        evolution = self._evolution
        return [p for p in programs if len(p) < evolution.max_length and evolution.can_hold(p)]

    def _populate(self, evolver: Evolver, parents: Sequence[Program]) -> None:
        inputs = self._next_inputs()
        tame_inputs = np.setdiff1d(inputs, self._heavy_tailed, assume_unique=True)
        evolver.primitives = self._primitives.on_inputs(inputs, tame_inputs)
        if parents:
            places = self._rng.integers(len(parents), size=evolver.size).tolist()
            evolver.populate_with_products([parents[place] for place in places])
        else:
            evolver.populate()

    def _class_search(self, problem: Problem) -> _ClassSearch:
        if self._table:
            workspace = Workspace(problem, self._inputs.terms, squashes=False)
        else:
            workspace = self._load_rows().empty_copy()
        evolver = Evolver(self._evolution, self._primitives, workspace, self._rng)
        strategy = clone(self._params.strategy)
        length = _N_TOURNAMENTS * self._evolution.size
        visits = run_strategy(
            evolver, strategy, problem, lambda _: length, rng=self._rng, stop=self._stop
        )
        return _ClassSearch(evolver, visits)

    def _next_inputs(self) -> Indices:
        """Return the inputs that the next population may read.

        The fitness knows no constraint, so every population could converge on one term that is then
        refused. So each reads the columns of one group, and under a shape only half of the inputs.
        """
        constraints = self._params.constraints
        inputs = np.arange(len(self._inputs.cuts))
        if constraints.groups and len(inputs):
            features = self._training.model_features
            columns = [{features[k].column for k in read} for read in self._inputs.features_read]
            # The columns that are in no group make one more.
            rest = set().union(*columns).difference(*constraints.groups)
            groups = [set(group) for group in constraints.groups]
            if rest:
                groups.append(rest)
            group = groups[self._rng.integers(len(groups))]
            inputs = np.flatnonzero([read <= group for read in columns])
        if constraints.shapes:
            inputs = self._rng.permutation(inputs)[: len(inputs) // 2 + 1]
        return inputs

    def _proposal(self, offspring: Offspring, glm: StepwiseGLM) -> Proposal:
        """Return the candidates by their places. Only a constraint needs to decode them all."""
        constraints = self._params.constraints
        sizes = offspring.sizes
        signs: dict[int, Any] = dict.fromkeys(range(len(sizes)), 0)
        if constraints.shapes or constraints.limits_interactions:
            features = self._training.model_features
            signs = {k: weight_sign(offspring.program(k), features, constraints) for k in signs}
        places = [k for k, sign in signs.items() if sign is not None]
        code, starts, *_ = offspring.members.take(places)
        outputs = self._load_rows().outputs(code, starts, len(glm.rows))
        traits = [TermTraits(sizes[k], sizes[k], signs[k]) for k in places]
        return Proposal(Candidates.of(places, outputs, traits), partial(self._as_terms, offspring))

    def _as_terms(self, offspring: Offspring, kept: Sequence[Term | int]) -> list[Term]:
        """Return the solver's terms, where each candidate that has joined is now a variable."""
        programs = {key: offspring.program(key) for key in kept if isinstance(key, int)}
        new = [p for p in dict.fromkeys(programs.values()) if p not in self._terms]
        first = len(self._rules.variables)
        self._terms |= {program: line(first + k) for k, program in enumerate(new)}
        self._programs |= {self._terms[program]: program for program in new}
        self._rules.add_variables([*map(Variable.of_term, new)])
        return [self._terms[programs[key]] if isinstance(key, int) else key for key in kept]

    def widen(self, glm: StepwiseGLM, best: WeightedSum, unexplained: float) -> bool:
        """Begin a new layer, which may read the terms of the best sum, unless this was the last."""
        if self.layer + 1 == self._search.n_layers:
            return False
        self.layer += 1
        inputs = self._features.with_terms_of(best, self._training, self._evolution, self._rng)
        self._begin_layer(inputs)
        return True

    def record(self, recorder: HistoryRecorder, glm: StepwiseGLM, loss: float) -> None:
        """Record the last visit."""
        if self._last_visit:
            record_visit(recorder, self._last_visit, self.row_evaluations, loss)

    def population(self) -> Callable[[], LastPopulation] | None:
        return self._last_population and self._last_population.decoded


def _on_first_features(problem: Problem, n_features: int) -> Problem:
    """Return the problem without the features that only the user's terms read."""
    return replace(
        problem,
        features=problem.features[:n_features],
        model_features=problem.model_features[:n_features],
    )

"""A model laid out for reading: a sum of terms for each class, and named parts."""

import keyword
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from .._model.model import Calibration, Model
from .._model.operators import ELEMENTARY
from .folding import ConstantFolder
from .graph import LAYER, Graph, Node, leaves, reachable
from .lowering import lower

_RESERVED = {"min", "max", "abs", *ELEMENTARY, "nonzero", "missing", "score", "raw"}
# A list of categories of more characters than this gets a name.
_LONG_LIST = 45


class FoldedTerm(NamedTuple):
    """A coefficient times a node. ``number`` is its program's, or None if there is only one."""

    number: int | None
    coefficient: float
    node: Node


class ScoreFormula(NamedTuple):
    """One class's score as a sum of terms. ``raw_name`` names the sum before calibration."""

    name: str
    raw_name: str
    intercept: float
    terms: list[FoldedTerm]
    calibration: Calibration | None


class NameAllocator:
    """Gives out names that differ from each other and from those already taken."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._counts = Counter[str]()

    def exact(self, name: str) -> str:
        """Return the name, with as many underscores after it as make it new."""
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def numbered(self, stem: str, first: str = "1") -> str:
        """Return the stem with its next number, where ``first`` stands in place of 1."""
        self._counts[stem] += 1
        return self.exact(f"{stem}{first if self._counts[stem] == 1 else self._counts[stem]}")


def is_plain(name: str) -> bool:
    """Return whether a column's name can stand in a formula without quotes."""
    return name.isidentifier() and not keyword.iskeyword(name) and name not in _RESERVED


class FoldedModel:
    """A model's scores as folded sums of terms.

    ``nodes`` are in order of evaluation. Those in ``names`` are long or shared, and are defined
    once.
    """

    # A part gets a name if it is used twice and has more nodes than this.
    _max_shared = 4
    # Any part with more nodes than this gets a name, to keep lines short.
    _max_line = 12
    _graph_type = Graph

    def __init__(self, model: Model) -> None:
        self.model = model
        self.namer = NameAllocator(column.name for column in model.columns)
        lowered = lower(model, self._graph_type())
        outputs = [
            nodes.squashed if function.vote else nodes.outputs
            for function, nodes in zip(model.functions, lowered, strict=True)
        ]
        self._folder = self._new_folder(chain(*outputs))
        self.neutral_conditions = self._folder.neutral_conditions
        self.sums = [self._score_formula(score, nodes) for score, nodes in enumerate(outputs)]
        self.roots = self._arrange()
        # The cap on a prediction moves with the offset, which then needs a node of its own.
        self.offset: Node | None = None
        if model.is_capped and model.has_offset:
            self.offset = self._folder.node_of(outputs[0][0])
            if self.offset not in self.roots:
                self.roots.append(self.offset)
        self.nodes = reachable(self.roots)
        self.names = self._name_parts()

    def _new_folder(self, outputs: Iterable[Node]) -> ConstantFolder:
        return ConstantFolder(outputs)

    def _score_formula(self, score: int, outputs: list[Node]) -> ScoreFormula:
        """Return one decision function as a sum, given the lowered outputs that it weights."""
        model = self.model
        function = model.functions[score]
        intercept = function.intercept
        terms = list[FoldedTerm]()
        # Unless the functions share their programs, the numbers run on from one to the next.
        number = 0 if model.shared else sum(len(f.programs) for f in model.functions[:score])
        is_single = sum(map(bool, function.weights)) == 1 and not model.is_sum_of_terms
        for weight, output in zip(function.weights, outputs, strict=True):
            number += 1
            form = self._folder.forms[output].times(weight)
            if len(form.parts) > 1 and not is_single:
                terms.append(FoldedTerm(number, weight, self._folder.node_of(output)))
                continue
            intercept += form.constant
            for node, coefficient in form.parts.items():
                terms.append(FoldedTerm(None if is_single else number, coefficient, node))
        suffix = f"_{score}" if len(model.functions) > 1 else ""
        name = self.namer.exact(f"score{suffix}")
        raw_name = self.namer.exact(f"raw{suffix}") if function.calibration else name
        return ScoreFormula(name, raw_name, intercept, terms, calibration=function.calibration)

    def _arrange(self) -> list[Node]:
        """Put the sums in their final form, and return the nodes that are to be written."""
        return [term.node for formula in self.sums for term in formula.terms]

    @property
    def inputs(self) -> list[Node]:
        """One node for each way in which a numeric column is read, in the order of the columns."""
        readings = {}
        for node in leaves(self.roots, ["input"]):
            feature = node.value
            limits = (feature.low, feature.high) if feature.is_clipped else ()
            readings[feature.column, feature.fill, limits] = node
        return [readings[key] for key in sorted(readings)]

    def _name_parts(self) -> dict[Node, str]:
        uses = Counter(arg for node in self.nodes for arg in set(node.args))
        uses.update(self.roots)
        names = dict[Node, str]()
        sizes = dict[Node, int]()
        for node in self.nodes:
            size = 1 + sum(1 if arg in names else sizes[arg] for arg in node.args)
            if node in self.neutral_conditions:
                size = 1  # a condition and its mean for neutral cells read as one
            sizes[node] = size
            is_shared = uses[node] > 1 and size > self._max_shared
            if node.op in ("lookup", "member"):
                if stem := self._stem_of_categories(node):
                    names[node] = self.namer.numbered(stem, first="")
            elif node.value == LAYER:
                names[node] = self.namer.numbered("layer")
            elif is_shared or (size > self._max_line and node not in self.roots):
                names[node] = self.namer.numbered("t")
        return names

    def _stem_of_categories(self, node: Node) -> str | None:
        """Return the stem of a name for a table or a test of membership, if it needs one."""
        column = self.model.columns[node.value.column]
        categories = column.categories or ()
        name = column.name if is_plain(column.name) else "column"
        if node.op == "lookup":
            return f"{name}_value"
        listed = [categories[code] for code in node.value.codes]
        if node.value.negated and len(listed) == len(categories):
            return f"{name}_unseen"
        return f"{name}_group" if len(repr(listed)) > _LONG_LIST else None

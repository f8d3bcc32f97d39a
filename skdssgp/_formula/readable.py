"""A model laid out for reading: a sum of terms for each class, and named parts."""

import keyword
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from .._model.model import Calibration, Model
from .._model.operators import ELEMENTARY
from .folding import ConstantFolder
from .graph import LAYER, Graph, Node, reachable
from .lowering import lower

RESERVED = {"min", "max", "abs", *ELEMENTARY, "nonzero", "missing", "score", "raw"}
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
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def numbered(self, stem: str, first: str = "1") -> str:
        self._counts[stem] += 1
        return self.exact(f"{stem}{first if self._counts[stem] == 1 else self._counts[stem]}")


def is_plain(name: str) -> bool:
    """Return whether a column's name can stand in a formula without quotes."""
    return name.isidentifier() and not keyword.iskeyword(name) and name not in RESERVED


class FoldedModel:
    """A model's scores as folded sums of terms.

    ``nodes`` are in order of evaluation. Those in ``names`` are long or shared, and are defined
    once.
    """

    # A part of more steps than these gets a name: if it is shared, and to keep lines short.
    _max_shared, _max_line = 4, 12
    _graph_type = Graph

    def __init__(self, model: Model) -> None:
        self.model = model
        lowered = lower(model, self._graph_type())
        self.namer = NameAllocator(column.name for column in model.columns)
        added = [
            own.squashed if s.vote else own.outputs
            for s, own in zip(model.functions, lowered, strict=True)
        ]
        folder = self._new_folder(node for own in added for node in own)
        self.sums = list[ScoreFormula]()
        self.neutral_conditions = folder.neutral_conditions
        count = 0
        for k, (function, outputs) in enumerate(zip(model.functions, added, strict=True)):
            intercept = function.intercept
            terms = list[FoldedTerm]()
            count = 0 if model.shared else count
            is_single = sum(map(bool, function.weights)) == 1 and not model.is_sum_of_terms
            for weight, output in zip(function.weights, outputs, strict=True):
                form = folder.forms[output].times(weight)
                count = count + 1
                if len(form.parts) > 1 and not is_single:
                    terms.append(FoldedTerm(count, weight, folder.as_node(folder.forms[output])))
                else:
                    number = None if is_single else count
                    terms += [
                        FoldedTerm(number, factor, node) for node, factor in form.parts.items()
                    ]
                    intercept += form.constant
            suffix = f"_{k}" if len(model.functions) > 1 else ""
            name = self.namer.exact(f"score{suffix}")
            raw_name = self.namer.exact(f"raw{suffix}") if function.calibration else name
            self.sums.append(ScoreFormula(name, raw_name, intercept, terms, function.calibration))
        roots = self._arrange(folder)
        # The cap on a prediction moves with the offset, which then needs a node of its own.
        self.offset: Node | None = None
        if model.is_capped and model.has_offset:
            self.offset = folder.as_node(folder.forms[added[0][0]])
            roots += [self.offset] * (self.offset not in roots)
        self.roots = roots
        self.nodes = reachable(roots)
        self.names = self._name_parts(roots)

    def _new_folder(self, outputs: Iterable[Node]) -> ConstantFolder:
        return ConstantFolder(outputs)

    def _arrange(self, folder: ConstantFolder) -> list[Node]:
        """Put the sums in their final form, and return the nodes that are to be written."""
        return [term.node for own in self.sums for term in own.terms]

    @property
    def inputs(self) -> list[Node]:
        """One node for each way in which a numeric column is read, in the order of the columns."""
        readings = {}
        for node in (node for node in self.nodes if node.op == "input"):
            f = node.value
            readings[f.column, f.fill, (f.low, f.high) if f.is_clipped else ()] = node
        return [readings[key] for key in sorted(readings)]

    def _name_parts(self, roots: list[Node]) -> dict[Node, str]:
        uses = Counter([*roots, *(arg for node in self.nodes for arg in dict.fromkeys(node.args))])
        names: dict[Node, str] = {}
        sizes: dict[Node, int] = {}
        for node in self.nodes:
            sizes[node] = 1 + sum(1 if arg in names else sizes[arg] for arg in node.args)
            if node in self.neutral_conditions:
                sizes[node] = 1  # a condition and its share for unseen cells read as one
            if node.op in ("lookup", "member"):
                column = self.model.columns[node.value.column]
                stem = column.name if is_plain(column.name) else "column"
                if node.op == "lookup":
                    names[node] = self.namer.numbered(f"{stem}_value", first="")
                elif node.value.negated and len(node.value.codes) == len(column.categories or ()):
                    names[node] = self.namer.numbered(f"{stem}_unseen", first="")
                elif (
                    sum(len(repr((column.categories or ())[c])) + 2 for c in node.value.codes)
                    > _LONG_LIST
                ):
                    names[node] = self.namer.numbered(f"{stem}_group", first="")
            elif node.value == LAYER:
                names[node] = self.namer.numbered("layer")
            elif (uses[node] > 1 and sizes[node] > self._max_shared) or (
                sizes[node] > self._max_line and node not in roots
            ):
                names[node] = self.namer.numbered("t")
        return names

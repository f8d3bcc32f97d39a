"""Computing a model's offset, which refuses the rows on which it has no value."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..._data import Table
from ..._formula.evaluation import evaluate_nodes
from ..._formula.graph import Graph, reachable
from ..._formula.lowering import lower_term, offset_faults
from ..._model.features import Feature
from ..._model.model import Model
from ..._model.program import Program
from ..._utils.memory import chunks
from ..._utils.typing import Floats
from ..._utils.warnings import listing


class Offset(NamedTuple):
    """A program on some features, whose output is added to the score with a weight of 1."""

    program: Program
    features: Sequence[Feature]
    # The columns in which no cell may be missing or infinite.
    required: Sequence[int]

    @classmethod
    def of(cls, model: Model) -> Self | None:
        """Return a model's offset, if it has one."""
        if not model.has_offset:
            return None
        function = model.functions[0]
        return cls(function.programs[0], function.features, model.required_columns)

    def values(self, table: Table) -> Floats:
        """Return the offset of each row, or raise an error that names the column at fault."""
        graph = Graph()
        result = np.empty(table.n_rows)
        root = lower_term(graph, self.program, self.features)
        faults = offset_faults(graph, self.program, self.features, self.required)
        nodes = reachable([root, *(fault.node for fault in faults)])
        used = sorted({self.features[k].column for k in self.program.inputs})
        for chunk in chunks(table.n_rows, len(nodes)):
            cells = table.cells(np.arange(chunk.start, chunk.stop), np.array(used, np.int64))
            values = evaluate_nodes(nodes, dict(zip(used, cells.T, strict=True)))
            for node, columns, cause in faults:
                if np.any(values[node]):
                    names = listing([table.columns[k].name for k in sorted(columns)])
                    raise ValueError(
                        f"The offset has no finite value on some rows: {cause.format(names)}. "
                        "Drop those rows, or correct them."
                    )
            result[chunk] = values[root]
        return result

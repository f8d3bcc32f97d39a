"""Warning of categories that a fitted model does not know."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from .._model.categories import UNSEEN, spelling
from .._model.features import MIN_SHARED_ROWS, Column
from .._utils.typing import Floats
from .._utils.warnings import warn
from .cells import Distinct
from .suspect_text import normalised

# Batches add no more examples once there are this many, which bounds the memory.
_MAX_EXAMPLES = 100_000


class UnseenCategories:
    """Counts one column's known and unseen cells, over any number of batches."""

    def __init__(self) -> None:
        self._n_known = 0
        self._n_unseen = 0
        self._examples = Counter[str]()

    def count(self, cells: Distinct, codes: Floats) -> None:
        """Count a batch of cells, given their codes."""
        counts = np.bincount(cells.codes[codes == UNSEEN])
        self._n_known += int(np.count_nonzero(codes >= 0))
        self._n_unseen += int(counts.sum())
        if len(self._examples) < _MAX_EXAMPLES:
            for k in counts.nonzero()[0].tolist():
                self._examples[spelling(cells.values[k])] += int(counts[k])

    def warn(self, column: Column) -> None:
        """Warn if most of the cells are unseen categories, or if one is a known one misspelt."""
        if not column.categories or not self._examples:
            return
        if self._n_unseen > self._n_known:
            example, n_rows = self._examples.most_common(1)[0]
            near = _near_category(column, [example])
            known = near.get(example, spelling(column.categories[0]))
            shown = f", such as {example!r:.80}" if n_rows >= MIN_SHARED_ROWS else ""
            warn(
                f"Column {column.name!r} has unseen categories in {self._n_unseen} of "
                f"{self._n_unseen + self._n_known} cells{shown}, where the model "
                f"knows such as {known!r:.80}. They count as neutral. Check that the column is "
                "coded as it was in training."
            )
        elif near := _near_category(column, self._examples):
            text, known = near.popitem()
            warn(
                f"Column {column.name!r} has {text!r:.80}, which counts as an unseen category "
                f"although the model knows {known!r:.80}. Clean it as the training data was."
            )


def _near_category(column: Column, texts: Iterable[str]) -> dict[str, str]:
    """Return the category that each text equals once both are `normalised`, if it has one."""
    known = {normalised(c): c for c in column.categories or () if isinstance(c, str)}
    return {text: known[normalised(text)] for text in texts if normalised(text) in known}

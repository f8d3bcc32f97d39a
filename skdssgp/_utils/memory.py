"""The memory budget: how many cells a temporary copy of rows may hold."""

from collections.abc import Iterator

MAX_CELLS = 2**24


def rows_in_budget(n_columns: int, share: float) -> int:
    """Return how many rows of ``n_columns`` cells fit in a ``share`` of the budget."""
    return int(share * MAX_CELLS) // max(n_columns, 1)


def chunks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Yield consecutive slices of rows, short enough to copy at once and for Ctrl-C to be seen."""
    # A multiple of 1024 is a whole number of the kernels' tiles.
    size = 1024 * min(max(rows_in_budget(n_columns, 1 / 8) // 1024, 1), 32)
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))

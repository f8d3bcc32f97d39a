"""Sharing out the steps of a fit among threads."""

import threading

import pytest

from skdssgp import BoostedGPClassifier, DSSGPClassifier
from skdssgp._utils.threads import map_in_parallel, map_row_slices, using_threads
from tests.helpers import mixed, quick


def thread(_):
    return threading.current_thread()


def test_the_parts_cover_the_rows_in_order_with_any_threads():
    alone = map_row_slices(range(30_000).__getitem__, 30_000)
    with using_threads(3):
        assert map_row_slices(range(30_000).__getitem__, 30_000) == alone
    assert len(alone) > 1 and [row for part in alone for row in part] == [*range(30_000)]


def test_work_is_shared_out_only_within_the_context_and_only_once():
    def inner_threads(_):
        return {*map_in_parallel(thread, range(3))} - {thread(None)}

    with using_threads(2):
        assert thread(None) not in map_in_parallel(thread, range(3))
        assert not any(map_in_parallel(inner_threads, range(3)))
    assert not inner_threads(None)


@pytest.mark.parametrize("kind", [BoostedGPClassifier, DSSGPClassifier])
def test_the_threads_do_not_change_the_model_of_a_large_table(kind):
    X, y = mixed(40_000, 2)
    one, two = (quick(kind, n_jobs=n_jobs).fit(X, y)._state for n_jobs in (1, 2))
    assert (one.model, one.stages) == (two.model, two.stages)

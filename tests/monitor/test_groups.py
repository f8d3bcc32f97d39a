"""Intervals where the rows come in groups, and values that are given for each row."""

import pandas as pd
import pytest

from skdssgp.monitor import performance
from tests.monitor.tables import fitted, payments

TABLE = payments(500, seed=1)


def test_copies_of_a_row_in_one_group_narrow_no_interval():
    model, target = fitted("squares")
    copies = TABLE.assign(customer=TABLE.index).loc[TABLE.index.repeat(4)]
    pd.testing.assert_frame_equal(
        pd.DataFrame(performance(model, copies, target, groups="customer")),
        pd.DataFrame(performance(model, TABLE, target)),
        rtol=1e-3,
    )


@pytest.mark.parametrize("parameter", ["groups", "by"])
@pytest.mark.parametrize("length", [499, 501])
def test_a_series_of_another_length_than_the_table_is_named(parameter, length):
    model, target = fitted("squares")
    series = payments(length).month
    with pytest.raises(ValueError, match=rf"{parameter} must have shape \(500,\)"):
        performance(model, TABLE, target, **{parameter: series})

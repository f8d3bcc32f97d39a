"""Limits on what is compiled."""

import pytest

from skdssgp._symbolic.formulas.compiling import whole_program
from skdssgp._symbolic.formulas.formula import ONE, Factor, Number, Term, TooLargeError


@pytest.mark.parametrize("exponent", [-4.8e30, 1e9, 100.5])
def test_a_huge_power_is_not_written_out_as_a_product(exponent):
    with pytest.raises(TooLargeError):
        whole_program((Term(ONE, (Factor(0, Number(exponent)),)),), has_power=False)

"""The constant scores of classes that cannot be learnt."""

import pytest

from tests.helpers import every_kind, mixed, quick


@every_kind
@pytest.mark.filterwarnings("ignore:The fitted model predicts only")
def test_a_class_of_weight_zero_is_never_predicted(kind):
    X, y = mixed(300, 3)
    assert set(quick(kind, class_weight={"mid": 0}).fit(X, y).predict(X)) == {"low", "top"}
    assert set(quick(kind, class_weight={"mid": 0, "top": 0}).fit(X, y).predict(X)) == {"low"}

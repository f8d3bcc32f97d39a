import pytest

from skdssgp._streams import sampling, training


@pytest.fixture
def small_samples(monkeypatch):
    """Samples of 8,000 rows, so that a quick table is many times larger."""
    for module, name in (sampling, "MIN_SIZE"), (sampling, "MAX_SIZE"), (training, "MIN_SIZE"):
        monkeypatch.setattr(module, name, 8000)

import pytest

from skdssgp._data.streams import sampling


@pytest.fixture
def small_samples(monkeypatch):
    """Samples of 8,000 rows, so that a quick table is many times larger."""
    for module, name in (sampling, "MIN_SIZE"), (sampling, "MAX_SIZE"):
        monkeypatch.setattr(module, name, 8000)

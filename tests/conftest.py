import matplotlib
import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

matplotlib.use("agg")

# The first example of a test may wait for numba, so there is no deadline.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def one_openmp_thread():
    """scikit-learn's boosting is many times slower when its threads wait for busy cores."""
    with threadpool_limits(1, user_api="openmp"):
        yield

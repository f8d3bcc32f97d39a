import matplotlib
from hypothesis import HealthCheck, settings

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

import os

import pytest
from hypothesis import HealthCheck, settings

from tests.checking import checking_rewrites

pytest_plugins = ["tests.checking.coverage"]

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def checker():
    """Every test runs in the checking mode."""
    with checking_rewrites() as checker:
        yield checker

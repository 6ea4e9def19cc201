import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import qstage

pytest.register_assert_rewrite("support")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=120,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=qstage.backends())
def backend(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(20171201)


@pytest.fixture
def without_estimates(monkeypatch):
    """Skip the search for unlisted faults, which takes seconds to give up on each layer of garbage."""
    monkeypatch.setattr("qstage._diagnose.estimates.search.METHODS", ())

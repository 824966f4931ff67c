import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def benchmark_data():
    """The folder of published benchmark files, which are not part of this repository."""
    folder = os.environ.get("MANYMODES_TEST_DATA")
    if not folder:
        pytest.skip("MANYMODES_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    from tiny import make_model

    return make_model(tmp_path_factory.mktemp("llama"))

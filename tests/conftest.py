import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def benchmark_data():
    """The folder of published benchmark files, which are not part of this repository."""
    folder = os.environ.get("MANYMODES_TEST_DATA")
    if not folder:
        pytest.skip("MANYMODES_TEST_DATA is not set")
    return Path(folder)

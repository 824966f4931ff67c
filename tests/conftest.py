import os
import shutil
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


@pytest.fixture(scope="session")
def recipe(tmp_path_factory):
    from runs import make_recipe

    return make_recipe(tmp_path_factory.mktemp("recipe"))


@pytest.fixture(scope="session")
def finished(recipe, tmp_path_factory):
    """The folder and summary of an unbroken run. Tests that change it use `copy`."""
    from runs import run

    folder = tmp_path_factory.mktemp("finished")
    return folder, run(recipe, folder)


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")

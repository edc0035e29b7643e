import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("BERTSPACE_TEST_DATA", "")
    if not folder or not Path(folder).is_dir():
        pytest.skip("BERTSPACE_TEST_DATA does not name a folder of public data sets")
    return Path(folder).resolve()

import gc

import pytest


@pytest.fixture(autouse=True)
def hide_earlier_objects():
    """An optimizer with a list of parameters looks through all other objects for their layers."""
    gc.freeze()

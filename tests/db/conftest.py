from contextlib import ExitStack, closing

import pytest

from catalog_store.db.database import Database


@pytest.fixture(params=["sqlite", "postgres"])
def connect(request, tmp_path):
    """Opens one empty database again and again, as separate servers would."""
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path}/catalog.db"
    else:
        url = request.getfixturevalue("postgres").new_database()
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(Database(url)))

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from catalog_store.db.database import Database
from catalog_store.db.migrate import upgrade
from catalog_store.db.schema import workers
from catalog_store.model.errors import SetupError
from catalog_store.schema import metadata
from tests.support.services import free_port

# What Alembic's comparison passes over: an index's condition, and a column's collation.
_DETAILS = {
    "sqlite": ["SELECT tbl_name, sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL"],
    "postgresql": [
        "SELECT tablename, indexdef FROM pg_indexes WHERE schemaname = 'public'",
        "SELECT table_name, concat_ws(' ', column_name, data_type, collation_name, column_default)"
        " FROM information_schema.columns WHERE table_schema = 'public'",
    ],
}


def details(connection):
    rows = [row for query in _DETAILS[connection.dialect.name] for row in connection.exec_driver_sql(query)]
    return sorted((table, text) for table, text in rows if table != "alembic_version")


def test_the_migrations_build_exactly_the_declared_tables(connect):
    upgrade(database := connect())
    with database.write() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        migrated = details(connection)
        metadata.drop_all(connection)
        metadata.create_all(connection)
        assert migrated == details(connection)
    assert any(" WHERE " in text for _, text in migrated)


def test_upgrading_again_keeps_the_data(connect):
    upgrade(database := connect())
    with database.write() as connection:
        connection.execute(sa.insert(workers).values(id="w", seen_at=1))
    upgrade(connect())
    with database.read() as connection:
        assert connection.execute(sa.select(workers.c.id, workers.c.seen_at)).all() == [("w", 1)]


def test_servers_that_start_together_migrate_once(connect):
    databases, together = [connect() for _ in range(6)], Barrier(6)

    def start(database):
        together.wait()
        upgrade(database)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(start, databases))
    with databases[0].read() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM alembic_version").scalar() == 1
        assert set(sa.inspect(connection).get_table_names()) == {*metadata.tables, "alembic_version"}


def test_a_database_from_a_newer_release_is_refused(connect):
    upgrade(database := connect())
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(SetupError, match="revision 9999, from a newer Lakeward"):
        upgrade(database)


def test_a_migration_that_fails_says_why_and_leaves_nothing_behind(connect):
    with (database := connect()).write() as connection:
        connection.exec_driver_sql("CREATE TABLE grants (of_another_program INTEGER)")
    with pytest.raises(SetupError, match="grants.* already exists"):
        upgrade(database)
    with database.read() as connection:
        assert sa.inspect(connection).get_table_names() == ["grants"]


def test_a_file_that_is_no_database_is_named_as_the_cause(tmp_path):
    (tmp_path / "notes").write_text("not a database " * 100)
    with pytest.raises(SetupError, match="file is not a database"):
        upgrade(Database(f"sqlite:///{tmp_path}/notes"))


def test_an_unreachable_database_is_one_line_without_its_password():
    with pytest.raises(SetupError, match="Connection refused") as raised:
        upgrade(Database(f"postgresql://me:hunter2@127.0.0.1:{free_port()}/catalog"))
    assert "hunter2" not in raised.value.message
    assert "\n" not in raised.value.message


@pytest.mark.parametrize("url", ["mysql://host/db", "sqlite://", "sqlite:///:memory:", "catalog.db", ""])
def test_other_kinds_of_database_are_refused(url):
    with pytest.raises(SetupError, match="LAKEWARD_DATABASE_URL must be"):
        Database(url)

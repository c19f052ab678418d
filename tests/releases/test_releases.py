"""The two promises, against the archive of each release."""

import json
import shutil
import tarfile

import pytest

from tests.api.openapi_checks import openapi_document
from tests.releases.compatibility import breaking_changes
from tests.releases.record import (
    ARCHIVES,
    FLUSHED,
    FOREVER,
    HOME,
    answer_of,
    as_recorded,
    ask,
    flags_and_settings,
    rows_and_changes,
)
from tests.support.servers import Server
from tests.support.services import ROOT
from tests.support.tables import read_ids

# By archive, the breaks that users gain from, each with words from its upgrade step in the changelog.
MEANT = {
    "0.1.tar.xz": {
        "POST /api/v1/tenants/{tenant}/cdc/debezium: parameters.schemas has another default": "`schemas=merge`"
    }
}

each_release = pytest.mark.parametrize(
    "archive", sorted(ARCHIVES.glob("*.tar.xz")), ids=lambda path: path.name
)


def recorded_in(archive):
    with tarfile.open(archive) as opened:
        return json.load(opened.extractfile("recorded.json"))


def limited_to(old, new):
    """`new` without the fields that have been added since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: limited_to(old[key], new[key]) for key in old.keys() & new.keys()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(limited_to, old, new))
    return new


@each_release
def test_the_routes_flags_and_settings_have_only_grown(archive):
    recorded = recorded_in(archive)
    meant = MEANT.get(archive.name, {})
    assert set(breaking_changes(recorded["openapi"], json.loads(json.dumps(openapi_document())))) == set(
        meant
    )
    changelog = (ROOT / "CHANGELOG.md").read_text()
    assert [step for step in meant.values() if step not in changelog] == []
    assert set(recorded["flags"]) - set(flags_and_settings()) == set()


@pytest.fixture
def server(archive):
    shutil.rmtree(HOME, ignore_errors=True)
    with tarfile.open(archive) as opened:
        opened.extractall(HOME, filter="data")
    server = Server(HOME, FOREVER, ["--no-worker"])
    yield server
    server.stop()
    shutil.rmtree(HOME)


@pytest.mark.long
@each_release
def test_its_data_directory_opens_whole(archive, server):
    recorded = recorded_in(archive)
    tenant, operator = as_recorded(server.url, server.operator, recorded["credential"])
    # The audit log first, since reading a table adds to it.
    paths = sorted(recorded["answers"], key=lambda path: path != "audit")
    answers = {path: answer_of(operator, path) for path in paths}
    assert limited_to(recorded["answers"], answers) == recorded["answers"]

    server.stop()
    server.arguments.remove("--no-worker")
    server.start()
    assert limited_to(recorded["rows"], rows_and_changes(tenant)) == recorded["rows"]
    for query, rows in recorded.get("queries", ()):
        assert ask(server, tenant, query) == rows
    if "jobs" in recorded:
        assert [tenant.get(f"jobs/{job_id}/result")["rows_written"] for job_id in recorded["jobs"]] == [1, 1]
        assert read_ids(tenant.table("queued")) == [1, 2]
    assert tenant.post("cdc?namespace=app", FLUSHED)["status"] == "duplicate"
    assert tenant.post("/flush")["success"]
    assert tenant.table("users", "app").ids() == [1, 3]
    tenant.post(f"dropped/{tenant.get('dropped')['items'][0]['id']}/restore")
    assert tenant.table("gone").write([{"id": 1}])["rows_written"] == 1

"""Apache Iceberg's REST Compatibility Kit: its Java client and its catalog tests, against our server."""

import shutil
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support import maven

pytestmark = pytest.mark.long

KIT = Path(__file__).with_name("kit")
SUITES = ("CatalogCases", "org.apache.iceberg.rest.RESTCompatibilityKitViewCatalogTests")
# One that the kit itself disables, and five for catalogs that keep tables outside any namespace.
NOT_RUN = [
    "createAndDropEmptyNamespace",
    "createTableInUniqueLocation",
    "listNamespacesWithEmptyNamespace",
    "listTablesInEmptyNamespace",
    "listViewsInEmptyNamespace",
    "namespacePropertiesOnEmptyNamespace",
]


@pytest.fixture
def class_path(tmp_path):
    return maven.compiled(KIT / "CatalogCases.java", KIT / "pom.xml", tmp_path)


@pytest.fixture
def fixed_folders():
    """Some cases name these, whatever the JVM's temporary directory is."""
    folders = [Path("/tmp/ns"), Path("/tmp/newdb")]
    ours = [folder for folder in folders if not folder.exists()]
    yield folders
    for folder in ours:
        shutil.rmtree(folder, ignore_errors=True)


def outcomes(report):
    """By outcome, each case's name and what the kit said about it."""
    found = defaultdict(list)
    for case in ElementTree.parse(report).iter("testcase"):
        verdict = next((child for child in case if child.tag in ("failure", "error", "skipped")), None)
        outcome = "passed" if verdict is None else "skipped" if verdict.tag == "skipped" else "failed"
        found[outcome].append((case.get("name").partition("(")[0], "" if verdict is None else verdict.text))
    return found


def test_the_kit_passes_but_for_loading_a_table_whose_metadata_file_is_gone(
    local_api, class_path, fixed_folders, tmp_path
):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    tenant = local_api.operator.new_tenant(
        allowed_locations=[str(folder) for folder in (scratch, *fixed_folders)]
    )
    tenant.v1.delete("namespaces/db")
    settings = {
        "java.io.tmpdir": scratch,
        "uri": local_api.url,
        "warehouse": tenant.name,
        "credential": f"{tenant.client_id}:{tenant.token}",
        "rck.local": "false",
        "rck.requires-namespace-create": "true",
    }
    command = ["java", "-cp", class_path, *(f"-D{name}={value}" for name, value in settings.items())]
    command += ["org.junit.platform.console.ConsoleLauncher", "execute", "--reports-dir=reports"]
    kit = maven.run([*command, *(f"--select-class={name}" for name in SUITES)], tmp_path)

    report = tmp_path / "reports" / "TEST-junit-jupiter.xml"
    assert report.exists(), kit.stdout
    found = outcomes(report)
    failures = "\n".join(f"{name}: {trace[:1000]}" for name, trace in found["failed"])
    assert [name for name, _ in found["failed"]] == ["testLoadTableWithMissingMetadataFile"], failures
    assert sorted(name for name, _ in found["skipped"]) == NOT_RUN
    assert len(found["passed"]) == 153

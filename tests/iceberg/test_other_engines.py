"""The requests that Trino and Flink make, as their sources have them."""

from catalog_store.formats.iceberg.commit.create import RETRY_PROPERTIES
from tests.iceberg.bodies import table_request, view_request


def test_a_location_that_trino_makes_of_its_namespaces_is_the_default_one(tenant):
    guest = tenant.new_principal("none", "guest")
    tenant.post("principals/guest/grants", {"role": "writer", "namespace": "db"})
    asked = f"{guest.v1.get('namespaces/db')['properties']['location']}/t-0123456789abcdef"
    for kind, request in (("tables", table_request("t")), ("views", view_request("v"))):
        made = guest.v1.post(f"namespaces/db/{kind}", request | {"location": asked})
        move = {"action": "set-location", "location": f"{asked}-replaced"}
        moved = guest.v1.post(f"namespaces/db/{kind}/{request['name']}", {"updates": [move]})
        assert moved["metadata"] == made["metadata"]
        entry_id = tenant.get(f"namespaces/db/{kind}/{request['name']}")["id"]
        assert made["metadata"]["location"] == f"{tenant.get()['location']}/{entry_id}"
    assert tenant.get("namespaces/db")["properties"] == {}


def test_flinks_connection_options_are_not_stored(tenant):
    connection = {
        "catalog-name": "lake",
        "catalog-type": "rest",
        "uri": tenant.url,
        "warehouse": tenant.name,
        "credential": "id:secret",
        "oauth2-server-uri": f"{tenant.url}/v1/oauth/tokens",
        "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
        "s3.secret-access-key": "secret",
    }
    own = {"write.upsert.enabled": "true", "write.parquet.compression-codec": "gzip"}
    for name, given in (("a", connection), ("b", {"credential": "id:secret"})):
        made = tenant.v1.post("namespaces/db/tables", table_request(name) | {"properties": given | own})
        assert made["metadata"]["properties"] == own | RETRY_PROPERTIES


def test_a_namespace_has_no_functions(tenant):
    assert tenant.v1.get("namespaces/db/functions") == {"identifiers": [], "next-page-token": None}
    assert tenant.v1.get("namespaces/db/functions/f", expect=404)["type"] == "NoSuchFunctionException"
    assert tenant.v1.get("namespaces/other/functions", expect=404)["type"] == "NoSuchNamespaceException"

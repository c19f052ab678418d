"""Logs written by hand, for the protocols and features that `deltalake` does not write."""

import json

from tests.formats.delta.outside import register


def column(name, data_type="long", metadata=None, *, nullable=True):
    return {"name": name, "type": data_type, "nullable": nullable, "metadata": metadata or {}}


def versions(reader, writer):
    return {"minReaderVersion": reader, "minWriterVersion": writer}


def listing(*writer_features, readers=()):
    """A protocol that lists its features."""
    protocol = versions(3 if readers else 1, 7) | {"writerFeatures": [*writer_features, *readers]}
    return protocol | ({"readerFeatures": list(readers)} if readers else {})


def metadata(columns, configuration=None, partition_by=()):
    return {
        "metaData": {
            "id": "5fba94ed-9794-4965-ba6e-6ee3c0d22af9",
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json.dumps({"type": "struct", "fields": columns}),
            "partitionColumns": list(partition_by),
            "configuration": configuration or {},
        }
    }


def clustered_by(*paths):
    configuration = json.dumps({"clusteringColumns": paths})
    return {
        "domainMetadata": {"domain": "delta.clustering", "configuration": configuration, "removed": False}
    }


def register_log(tenant, folder, protocol, *actions, expect=201):
    """Registers a table whose version 0 has these actions."""
    (folder / "_delta_log").mkdir(parents=True)
    lines = map(json.dumps, [{"protocol": protocol}, *actions])
    (folder / "_delta_log" / f"{0:020}.json").write_text("\n".join(lines))
    return register(tenant, folder, expect, name=f"t_{folder.name}")

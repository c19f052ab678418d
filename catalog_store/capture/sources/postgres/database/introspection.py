"""Reads the definitions of a source's tables from Postgres's catalog. It takes no lock on them."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from catalog_store.capture.sources.postgres.database.connection import Connection
from catalog_store.capture.sources.postgres.model.definition import Definition
from catalog_store.capture.sources.postgres.model.relations import (
    Attribute,
    BaseType,
    Leaf,
    Membership,
    Relation,
)

_TABLES = """
    SELECT c.oid, n.nspname, c.relname, c.relkind = 'p', pg_get_userbyid(c.relowner), pg_has_role(c.relowner, 'USAGE'),
           has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'), c.relnatts
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND c.relpersistence <> 't'
      AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
    ORDER BY c.oid
"""
_TREE = """
    WITH RECURSIVE tree (root, oid, attached_in) AS (
        SELECT oid, oid, '' FROM unnest(%(oids)s::oid[]) AS roots (oid)
        UNION ALL
        SELECT root, inhrelid, attached_in || '/' || link.xmin::text
        FROM tree JOIN pg_inherits link ON inhparent = tree.oid
        JOIN pg_class child ON child.oid = inhrelid AND child.relispartition
    )
"""
_LEAVES = f"""{_TREE}
    SELECT root, c.oid, n.nspname, c.relname, c.relfilenode, attached_in,
           CASE WHEN c.relreplident <> 'f' THEN ARRAY(
               SELECT a.attname::text FROM pg_index i
               JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY ((i.indkey::int2[])[:i.indnkeyatts - 1])
               WHERE i.indrelid = c.oid AND i.indisvalid AND i.indimmediate
                 AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END
               ORDER BY a.attnum
           ) END,
           c.relkind = 'r' AND c.relpersistence = 'p',
           has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'),
           row_security_active(c.oid) OR row_security_active(root)
    FROM tree JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind <> 'p'
    ORDER BY c.oid
"""
_MISSING_VALUES = f"""{_TREE}
    SELECT DISTINCT root, attname FROM tree JOIN pg_attribute ON attrelid = tree.oid WHERE atthasmissing
"""
_ATTRIBUTES = """
    SELECT attrelid, attnum, attname, atttypid, atttypmod, attndims, xmin::text::bigint, attnotnull, attgenerated <> ''
    FROM pg_attribute WHERE attrelid = ANY (%(oids)s::oid[]) AND attnum > 0 AND NOT attisdropped
    ORDER BY attrelid, attnum
"""
_UNIQUE_KEYS = """
    SELECT indrelid, indisprimary, (indkey::int2[])[:indnkeyatts - 1], coalesce(k.oid, indexrelid)
    FROM pg_index LEFT JOIN pg_constraint k ON conrelid = indrelid AND conindid = indexrelid AND contype IN ('p', 'u')
    WHERE indrelid = ANY (%(oids)s::oid[]) AND indisunique AND indisvalid AND indimmediate
      AND indpred IS NULL AND indexprs IS NULL
    ORDER BY indisprimary DESC, indisreplident DESC, indexrelid
"""
_TYPES = """
    WITH RECURSIVE used (oid) AS (
        SELECT unnest(%(types)s::oid[])
        UNION
        SELECT greatest(typbasetype, typelem) FROM used JOIN pg_type USING (oid) WHERE typbasetype <> 0 OR typelem <> 0
    )
    SELECT t.oid,
           CASE WHEN typtype = 'e' THEN 'enum'
                WHEN typnamespace = 'pg_catalog'::regnamespace OR typname = 'citext' THEN typname ELSE '' END,
           typbasetype, typtypmod, typndims,
           CASE WHEN typinput = 'array_in'::regproc AND typdelim = ',' THEN typelem ELSE 0 END,
           (SELECT jsonb_object_agg(e.oid, enumlabel) FROM pg_enum e WHERE enumtypid = t.oid)
    FROM used JOIN pg_type t USING (oid)
"""
# Not the view pg_publication_tables, which opens each table.
_MEMBERS = """
    SELECT c.oid, concat_ws('/', p.oid, p.xmin, r.oid, s.oid), r.prattrs::int2[], r.prqual IS NOT NULL,
           r.oid IS NOT NULL
    FROM pg_class c JOIN pg_publication p ON p.pubname = %(publication)s
    LEFT JOIN pg_publication_rel r ON r.prpubid = p.oid AND r.prrelid = c.oid
    LEFT JOIN pg_publication_namespace s ON s.pnpubid = p.oid AND s.pnnspid = c.relnamespace
    WHERE c.oid = ANY (%(oids)s::oid[]) AND (p.puballtables OR r.oid IS NOT NULL OR s.oid IS NOT NULL)
"""


def read_relations(connection: Connection, definition: Definition, publication: str) -> list[Relation]:
    """Return the tables that the definition asks for, as of one moment."""
    with connection.transaction():
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL jit = off")
        tables = [row for row in connection.execute(_TABLES) if definition.wants(row[1], row[2])]
        asked = {"oids": [row[0] for row in tables], "publication": publication}
        attributes = _read_attributes(connection, asked)
        leaves = _by_table(connection, _LEAVES, asked)
        indexes = _by_table(connection, _UNIQUE_KEYS, asked)
        members = {
            oid: Membership(token, columns and tuple(sorted(columns)), *flags)
            for oid, token, columns, *flags in connection.execute(_MEMBERS, asked)
        }
    relations = []
    for oid, *described in tables:
        required = {attribute.number for attribute in attributes[oid] if attribute.is_required}
        keys = [(tuple(key), key_id) for _, key, key_id in indexes[oid] if set(key) <= required]
        relation = Relation(  # type: ignore[misc]
            oid,
            *described,
            attributes=tuple(attributes[oid]),
            unique_keys=tuple(key for key, _ in keys),
            unique_key_ids=tuple(key_id for _, key_id in keys),
            has_primary_key=any(is_primary for is_primary, *_ in indexes[oid]),
            leaves=tuple(map(_leaf, leaves[oid])),
            membership=members.get(oid),
        )
        relations.append(relation)
    return relations


def has_rows(connection: Connection, leaf: Leaf) -> bool:
    """Whether a partition has rows, or has had any."""
    row = connection.execute("SELECT pg_relation_size(%s::oid) = 0", [leaf.oid]).fetchone()
    return row != (True,)


def _by_table(connection: Connection, query: str, asked: Mapping[str, Any]) -> defaultdict[int, list[Any]]:
    found = defaultdict(list)
    for oid, *rest in connection.execute(query, asked):
        found[oid].append(rest)
    return found


def _leaf(row: list[Any]) -> Leaf:
    oid, schema, name, filenode, attached_in, identity, *flags = row
    return Leaf(
        oid, schema, name, filenode, attached_in, None if identity is None else tuple(identity), *flags
    )


def _read_attributes(connection: Connection, asked: Mapping[str, Any]) -> defaultdict[int, list[Attribute]]:
    rows = connection.execute(_ATTRIBUTES, asked).fetchall()
    known = {
        oid: rest for oid, *rest in connection.execute(_TYPES, {"types": list({row[3] for row in rows})})
    }
    with_missing_values = set(connection.execute(_MISSING_VALUES, asked))
    found = defaultdict(list)
    for oid, number, name, type_oid, typmod, dimensions, altered_in, is_required, is_generated in rows:
        base = _base_type(known, type_oid, typmod, dimensions)
        flags = (is_required, is_generated, (oid, name) in with_missing_values)
        found[oid].append(Attribute(number, name, type_oid, typmod, base, altered_in, *flags))
    return found


def _base_type(known: Mapping[int, list[Any]], oid: int, typmod: int, dimensions: int) -> BaseType:
    name, domain_of, domain_typmod, domain_dimensions, element, labels = known[oid]
    if domain_of:
        return _base_type(known, domain_of, max(typmod, domain_typmod), dimensions or domain_dimensions)
    if not element:
        return BaseType(name, typmod, labels={int(key): label for key, label in (labels or {}).items()})
    inner = _base_type(known, element, typmod, 0)
    # The members of an array of a domain over arrays are each spelled as text.
    return BaseType("" if inner.dimensions else inner.name, inner.typmod, max(1, dimensions), inner.labels)

from collections.abc import Mapping
from typing import Any

from marshmallow import Schema, fields, validate

from app.api.shared import TABLE, TENANT, about, names
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.maintenance.model.policy import STRATEGIES, Policy
from catalog_store.model.access import Permission, Scope
from catalog_store.model.limits import GIB
from catalog_store.model.names import TableName

blueprint = Blueprint(
    "maintenance_policies", __name__, description="What maintenance runs without being asked"
)


def target_file_size(**options: Any) -> fields.Integer:
    return fields.Integer(strict=True, validate=validate.Range(16 * 1024, 16 * GIB), **options)


def min_files(**options: Any) -> fields.Integer:
    described = about("The fewest small files in a partition that are worth rewriting.")
    return fields.Integer(strict=True, validate=validate.Range(2, 1_000_000), **described, **options)


def strategy(**options: Any) -> fields.String:
    return fields.String(validate=validate.OneOf(STRATEGIES), **options)


def retention_hours(**options: Any) -> fields.Float:
    described = about("The table stays readable as of any moment this far back.")
    return fields.Float(validate=validate.Range(1, 1_000_000), **described, **options)


def keep_versions(**options: Any) -> fields.Integer:
    described = about("How many earlier metadata files, or entries of a Delta log, stay.")
    return fields.Integer(strict=True, validate=validate.Range(1, 1_000_000), **described, **options)


class CompactionPolicySchema(Schema):
    enabled = fields.Boolean()
    target_file_size_bytes = target_file_size()
    min_files = min_files()


class TableCompactionPolicySchema(CompactionPolicySchema):
    strategy = strategy()
    columns = names()


class VacuumPolicySchema(Schema):
    enabled = fields.Boolean(allow_none=True, **about("Null means only for tables that change capture made."))
    retention_hours = retention_hours()


class CheckpointPolicySchema(Schema):
    enabled = fields.Boolean()
    keep_versions = keep_versions(allow_none=True)


class TenantPolicySchema(Schema):
    """Whatever is left out is inherited."""

    compaction = fields.Nested(CompactionPolicySchema)
    vacuum = fields.Nested(VacuumPolicySchema)
    checkpoint = fields.Nested(CheckpointPolicySchema)


class TablePolicySchema(TenantPolicySchema):
    compaction = fields.Nested(TableCompactionPolicySchema)


class TenantPolicyInForceSchema(TenantPolicySchema):
    overrides = fields.Nested(TenantPolicySchema, **about("The part that the tenant sets."))


class TablePolicyInForceSchema(TablePolicySchema):
    overrides = fields.Nested(TablePolicySchema, **about("The part that the table sets."))


@blueprint.serve(f"GET {TENANT}/maintenance", Permission.DESCRIBE, returns=TenantPolicyInForceSchema)
def get_for_tenant(scope: Scope) -> Policy:
    """The policy of the tenant's tables."""
    return catalog().maintenance.policies.of_tenant(scope)


@blueprint.serve(
    f"PUT {TENANT}/maintenance",
    Permission.ADMINISTER,
    body=TenantPolicySchema,
    returns=TenantPolicyInForceSchema,
)
def put_for_tenant(scope: Scope, body: Mapping[str, Any]) -> Policy:
    """Replace what the tenant sets. `{}` brings back the defaults."""
    return catalog().maintenance.policies.set_for_tenant(scope, body)


@blueprint.serve(f"GET {TABLE}/maintenance", Permission.DESCRIBE, returns=TablePolicyInForceSchema)
def get_for_table(scope: Scope, table: TableName) -> Policy:
    """The policy that is in force for a table."""
    return catalog().maintenance.policies.of_table(scope, table)


@blueprint.serve(
    f"PUT {TABLE}/maintenance", Permission.WRITE, body=TablePolicySchema, returns=TablePolicyInForceSchema
)
def put_for_table(scope: Scope, table: TableName, body: Mapping[str, Any]) -> Policy:
    """Replace what the table overrides. `{}` brings back the tenant's policy."""
    return catalog().maintenance.policies.set_for_table(scope, table, body)

"""Looks at a source's tables: which are wanted, what is taken from each, and what stands in the way."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import psycopg

from catalog_store.capture.sources.postgres.database import introspection, server_checks
from catalog_store.capture.sources.postgres.database.connection import Connection, connect, described
from catalog_store.capture.sources.postgres.model.checks import CheckContext, check_table
from catalog_store.capture.sources.postgres.model.progress import Source
from catalog_store.capture.sources.postgres.model.tables import (
    Mirroring,
    Problem,
    SourceTable,
    TableState,
    plan_mirroring,
)
from catalog_store.formats.base import FormatLimits


@dataclass(frozen=True, slots=True)
class Finding:
    mirroring: Mirroring
    route: str | None
    state: TableState
    problems: tuple[Problem, ...]


@dataclass(frozen=True, slots=True)
class Checks:
    problems: Sequence[Problem]
    warnings: Sequence[Problem] = ()
    findings: Sequence[Finding] = ()


def inspect_tables(
    connection: Connection, source: Source, limits: FormatLimits, known: Iterable[SourceTable]
) -> list[Finding]:
    definition = source.definition
    context = CheckContext(definition, connection.info.user, server_checks.major_version(connection), limits)
    earlier = {table.relation.oid: table.mirroring for table in known}
    findings = []
    for relation in introspection.read_relations(connection, definition, source.publication):
        mirroring = plan_mirroring(relation, definition, earlier.get(relation.oid))
        route = definition.fixed_route(relation.schema, relation.name)
        findings.append(Finding(mirroring, route, *check_table(mirroring, context)))
    mirrored = {table.relation.oid for table in known if table.state == TableState.MIRRORED}
    return _with_one_table_for_each_name(findings, mirrored)


def _with_one_table_for_each_name(findings: Sequence[Finding], mirrored: set[int]) -> list[Finding]:
    """Tables of two schemas cannot share a mirror. One that has it already keeps it."""
    claims = defaultdict(list)
    for finding in sorted(findings, key=lambda one: one.mirroring.relation.oid not in mirrored):
        if finding.state != TableState.SKIPPED:
            claims[finding.route, finding.mirroring.relation.name].append(finding.mirroring.relation)
    checked = []
    for finding in findings:
        relation = finding.mirroring.relation
        if (
            finding.state != TableState.SKIPPED
            and (first := claims[finding.route, relation.name][0]) is not relation
        ):
            message = f"{relation} and {first} would be one table: give each schema a source with its own namespace."
            problem = Problem("names", message, table=str(relation))
            finding = replace(finding, state=TableState.FAILED, problems=(*finding.problems, problem))
        checked.append(finding)
    return checked


def run_checks(url: str, source: Source, limits: FormatLimits, known: Sequence[SourceTable]) -> Checks:
    """Change nothing in the database."""
    try:
        with connect(url, source.id) as connection:
            if (version := server_checks.major_version(connection)) < server_checks.OLDEST_VERSION:
                message = f"Postgres is at version {version}, and must be at {server_checks.OLDEST_VERSION} or later."
                return Checks([Problem("version", message)])
            problems = list(server_checks.check_server(connection, url, source))
            findings = inspect_tables(connection, source, limits, known)
            problems += check_publication(connection, source, findings)
            warnings = list(server_checks.advice(connection))
    except psycopg.Error as error:
        return Checks([Problem("connection", described(error))])
    problems += (
        one for finding in findings if finding.state == TableState.FAILED for one in finding.problems
    )
    problems += _unmatched(source, findings, known)
    return Checks(problems, warnings, findings)


def check_publication(connection: Connection, source: Source, findings: Sequence[Finding]) -> list[Problem]:
    if (name := source.definition.publication) is None:
        return []
    has_partitions = any(
        one.mirroring.relation.is_partitioned for one in findings if one.state != TableState.SKIPPED
    )
    return list(server_checks.check_given_publication(connection, name, has_partitions=has_partitions))


def _unmatched(
    source: Source, findings: Sequence[Finding], known: Sequence[SourceTable]
) -> Iterable[Problem]:
    """What the definition names and the database lacks is most likely misspelled."""
    definition = source.definition
    for name in sorted(definition.named_tables() - {str(finding.mirroring.relation) for finding in findings}):
        yield Problem("tables", f"There is no table {name}. A partition is named by its parent.", table=name)
    used = {entry for finding in findings for entry in finding.mirroring.excluded.values()}
    for entry in definition.exclude_columns:
        if entry not in used:
            yield Problem("exclude_columns", f"No table of the source has the column {entry}.")
    if findings and not known and all(finding.state == TableState.SKIPPED for finding in findings):
        first = findings[0].problems[0]
        yield Problem(first.check, f"No table can be mirrored. {first.message}", first.fix, first.table)

"""Looks at a source's tables: which are wanted, what is taken from each, and what stands in the way."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import psycopg

from catalog_store.capture.sources.postgres.database import introspection, server_checks
from catalog_store.capture.sources.postgres.database.connection import Connection, connect, described
from catalog_store.capture.sources.postgres.model.checks import CheckContext, check_table
from catalog_store.capture.sources.postgres.model.progress import Source
from catalog_store.capture.sources.postgres.model.relations import quoted
from catalog_store.capture.sources.postgres.model.tables import (
    Mirroring,
    Problem,
    SourceTable,
    TableState,
    exclusions_of,
    plan_mirroring,
)
from catalog_store.formats.base import FormatLimits


@dataclass(frozen=True, slots=True)
class Finding:
    mirroring: Mirroring
    state: TableState
    problems: tuple[Problem, ...]


@dataclass(frozen=True, slots=True)
class Checks:
    problems: Sequence[Problem]
    warnings: Sequence[Problem] = ()
    findings: Sequence[Finding] = ()


def inspect_tables(
    connection: Connection, source: Source, limits: FormatLimits, known: Collection[SourceTable]
) -> list[Finding]:
    definition = source.definition
    context = CheckContext(definition, connection.info.user, server_checks.major_version(connection), limits)
    by_oid = {table.relation.oid: table for table in known}
    exclusions = exclusions_of(known)
    findings = []
    for relation in introspection.read_relations(connection, definition, source.publication):
        earlier = by_oid.get(relation.oid)
        mirroring = plan_mirroring(relation, definition, earlier, exclusions)
        was_wanted = earlier is not None and earlier.state != TableState.SKIPPED
        findings.append(Finding(mirroring, *check_table(mirroring, context, was_wanted=was_wanted)))
    mirrored = {table.relation.oid for table in known if table.state == TableState.MIRRORED}
    return _with_one_table_for_each_name(findings, mirrored)


def _with_one_table_for_each_name(findings: Sequence[Finding], mirrored: set[int]) -> list[Finding]:
    """Tables of two schemas cannot share a mirror. One that has it already keeps it."""
    claims = defaultdict(list)
    for finding in sorted(findings, key=lambda one: one.mirroring.relation.oid not in mirrored):
        if finding.state != TableState.SKIPPED:
            claims[finding.mirroring.route, finding.mirroring.relation.name].append(
                finding.mirroring.relation
            )
    checked = []
    for finding in findings:
        relation = finding.mirroring.relation
        if (
            finding.state != TableState.SKIPPED
            and (first := claims[finding.mirroring.route, relation.name][0]) is not relation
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
            warnings = [*server_checks.advice(connection), *_column_lists(source, findings)]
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


def _column_lists(source: Source, findings: Sequence[Finding]) -> Iterable[Problem]:
    listed = (
        one.mirroring for one in findings if one.mirroring.excluded and one.state == TableState.MIRRORED
    )
    if not source.definition.publication and (first := next(listed, None)):
        table = first.relation
        yield Problem(
            "exclude_columns",
            f"A table with an excluded column, such as {table}, is published with a list of its other columns, "
            "and Postgres refuses to drop or retype those. Start such a migration's transaction with ALTER "
            f"PUBLICATION {quoted(source.publication)} DROP TABLE {quoted(table.schema, table.name)}. "
            "Lakeward then adds and copies the table again.",
            table=str(table),
        )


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

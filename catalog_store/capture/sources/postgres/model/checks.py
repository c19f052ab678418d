"""What keeps a table from being mirrored rightly, or would make the application's writes fail once it is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from catalog_store.capture.model.tables import MAX_COLUMNS
from catalog_store.capture.sources.postgres.model.definition import Definition
from catalog_store.capture.sources.postgres.model.relations import Leaf, quoted
from catalog_store.capture.sources.postgres.model.tables import (
    Mirroring,
    Problem,
    TableState,
    names_of,
    sends,
)
from catalog_store.formats.base import FormatLimits
from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.names import ensure_name
from catalog_store.model.tables import ensure_unreserved, ensure_valid_columns
from catalog_store.model.types import Column
from catalog_store.rows.names import folded

_TENANT_TYPES = (
    "int2",
    "int4",
    "int8",
    "numeric",
    "text",
    "varchar",
    "bpchar",
    "citext",
    "name",
    "uuid",
    "enum",
)
# From this version on, a replica identity with a generated column that is not published fails each update.
_CHECKS_GENERATED_COLUMNS = 18


@dataclass(frozen=True, slots=True)
class CheckContext:
    definition: Definition
    role: str
    major_version: int
    limits: FormatLimits


def check_table(
    mirroring: Mirroring, context: CheckContext, *, was_wanted: bool
) -> tuple[TableState, tuple[Problem, ...]]:
    """A table that `was_wanted` is never skipped, which would leave its mirrors to go stale unseen."""
    table = str(mirroring.relation)
    checker = _Checker(mirroring, context)
    problems = list(checker.reasons_to_skip())
    state = TableState.SKIPPED
    if not problems or was_wanted or table in context.definition.named_tables():
        problems = problems or list(checker.problems())
        state = TableState.FAILED if problems else TableState.MIRRORED
    return state, tuple(Problem(one.check, one.message, one.fix, table) for one in problems)


class _Checker:
    def __init__(self, mirroring: Mirroring, context: CheckContext) -> None:
        self._mirroring = mirroring
        self._relation = relation = mirroring.relation
        self._context = context
        self._definition = context.definition
        self._name = quoted(relation.schema, relation.name)
        self._role = quoted(context.role)

    def reasons_to_skip(self) -> Iterator[Problem]:
        relation = self._relation
        definition = self._definition
        if self._mirroring.route is None and not self._mirroring.tenant_column:
            names = [attribute.name for attribute in relation.attributes]
            near = "".join(
                f", but has {one}" for one in get_close_matches(str(definition.tenant_column), names, 1)
            )
            yield Problem(
                "tenant_column",
                f"{relation} has no column {definition.tenant_column}{near}. If its rows are not customers' own, "
                "`shared_tables` mirrors it in the tenant global. `exclude_tables` leaves it out.",
            )
        elif not relation.is_partitioned and not relation.leaves[0].is_logged:
            yield Problem(
                "logged",
                f"{relation} is unlogged, so its changes cannot be read.",
                f"ALTER TABLE {self._name} SET LOGGED;",
            )
        elif definition.publication and relation.membership is None:
            yield Problem(
                "publication",
                f"{relation} is not in the publication {definition.publication}.",
                f"ALTER PUBLICATION {quoted(definition.publication)} ADD TABLE {self._name};",
            )

    def problems(self) -> Iterator[Problem]:
        yield from self._rights()
        yield from self._names()
        yield from self._publication()
        if tenant_problems := list(self._tenant_column()):
            yield from tenant_problems
        else:
            yield from self._identity()

    def _rights(self) -> Iterator[Problem]:
        relation = self._relation
        role = self._context.role
        unreadable = {_name_of(leaf) for leaf in relation.leaves if not leaf.is_readable}
        if unreadable or not relation.is_readable:
            schemas = {quoted(relation.schema), *(quoted(leaf.schema) for leaf in relation.leaves)}
            yield Problem(
                "rights",
                f"The role {role} may not read {relation}.",
                f"GRANT USAGE ON SCHEMA {', '.join(sorted(schemas))} TO {self._role}; "
                f"GRANT SELECT ON {', '.join(sorted({self._name, *unreadable}))} TO {self._role};",
            )
        if any(leaf.hides_rows for leaf in relation.leaves):
            yield Problem(
                "row_security",
                f"Row security may hide rows of {relation} from the role {role}.",
                f"ALTER ROLE {self._role} BYPASSRLS;",
            )
        if not self._definition.publication and not relation.is_owned:
            yield Problem(
                "rights",
                f"Only its owner can publish {relation}. Make the role {role} a member of that role, or have the "
                "owner make a publication, and name that in `publication`.",
                f"GRANT {quoted(relation.owner)} TO {self._role};",
            )
        if unlogged := [leaf for leaf in relation.leaves if not leaf.is_logged]:
            yield Problem(
                "logged",
                f"The partition {unlogged[0].name} of {relation} is unlogged or foreign, and sends no changes.",
            )

    def _names(self) -> Iterator[Problem]:
        relation = self._relation
        limits = self._context.limits
        columns = [Column(attribute.name, types.STRING) for attribute in self._mirroring.attributes()]
        try:
            ensure_name(relation.name, field="table")
            ensure_valid_columns(columns)
            ensure_unreserved(columns)
        except InvalidInputError as error:
            yield Problem(
                "names", f"{relation} cannot be mirrored. {error.message} Rename or exclude the column."
            )
        if taken := [column.name for column in columns if folded(column.name) in limits.reserved_names]:
            yield Problem(
                "names", f"The table format reserves the name of {relation}.{taken[0]}: rename or exclude it."
            )
        if len({limits.name_in_files(column.name) for column in columns}) < len(columns):
            yield Problem(
                "names", f"Two columns of {relation} would have one name in the files: rename either."
            )
        if len(columns) > MAX_COLUMNS:
            yield Problem("names", f"{relation} has over {MAX_COLUMNS:,} columns: exclude some.")

    def _publication(self) -> Iterator[Problem]:
        publication = self._definition.publication
        if not publication or (membership := self._relation.membership) is None:
            return
        sent = membership.columns or [one.number for one in self._relation.attributes if not one.is_generated]
        leaked = names_of(
            self._relation, [number for number in sent if number not in self._mirroring.columns]
        )
        if not membership.has_row_filter and not leaked:
            return
        listed = ", ".join(map(quoted, names_of(self._relation, self._mirroring.columns)))
        yield Problem(
            "publication",
            f"The publication {publication} sends {self._relation}.{leaked[0]}, which is excluded or generated."
            if leaked
            else f"The publication {publication} sends only some rows of {self._relation}.",
            f"ALTER PUBLICATION {quoted(publication)} DROP TABLE {self._name}; "
            f"ALTER PUBLICATION {quoted(publication)} ADD TABLE {self._name}{f' ({listed})' if leaked else ''};",
        )

    def _tenant_column(self) -> Iterator[Problem]:
        attribute = self._relation.attribute(self._mirroring.tenant_column or 0)
        if attribute is None:
            return
        name = f"{self._relation}.{attribute.name}"
        if attribute.number not in self._mirroring.columns:
            yield Problem(
                "tenant_column", f"{name} is generated, excluded or not published, so no change has it."
            )
        elif attribute.base.dimensions or attribute.base.name not in _TENANT_TYPES:
            yield Problem(
                "tenant_column", f"{name} cannot name a tenant: it must be a number, text, a uuid or an enum."
            )

    def _identity(self) -> Iterator[Problem]:
        relation = self._relation
        mirroring = self._mirroring
        if relation.is_partitioned and not relation.has_primary_key:
            # A new partition joins the publication at once, and has only the primary key for its identity.
            yield Problem(
                "key",
                f"{relation} has no primary key, so updates of a new partition would fail once it is published.",
                f"ALTER TABLE {self._name} ADD PRIMARY KEY (<its key's columns>);",
            )
            return
        numbers = [*filter(None, [mirroring.tenant_column]), *mirroring.key]
        needed = names_of(relation, list(dict.fromkeys(numbers)))
        withheld = self._withheld_names()
        if relation.is_partitioned and (
            hidden := withheld & set(names_of(relation, relation.unique_keys[0]))
        ):
            yield Problem(
                "key", f"{relation}.{min(hidden)} is in its primary key, which each change must have."
            )
        elif unfit := [
            leaf for leaf in relation.leaves if not _will_do(leaf, needed, withheld, bool(mirroring.key))
        ]:
            yield self._identity_problem(unfit, needed, withheld)

    def _withheld_names(self) -> set[str]:
        """Return the columns that Postgres would fail an update for, if the replica identity had them."""
        mirroring = self._mirroring
        is_listed = bool(mirroring.excluded) or self._context.major_version >= _CHECKS_GENERATED_COLUMNS
        if self._definition.publication and mirroring.relation.membership:
            is_listed = is_listed or mirroring.relation.membership.columns is not None
        left_out = {one.name for one in self._relation.attributes if one.number not in mirroring.columns}
        return left_out if is_listed else set()

    def _identity_problem(self, unfit: Sequence[Leaf], needed: Sequence[str], withheld: set[str]) -> Problem:
        relation = self._relation
        has_key = bool(self._mirroring.key)
        if withheld and not has_key:
            return Problem(
                "key",
                f"{relation} needs a key without {min(withheld)}, which is excluded or generated.",
                f"ALTER TABLE {self._name} ADD PRIMARY KEY (<its key's columns>);",
            )
        if not has_key:
            cause = (
                f"{relation} has no primary key, so its updates and deletes would fail once it is published."
            )
        elif lacking := [name for name in needed if not sends(unfit[0], [name])]:
            cause = f"The replica identity of {relation} lacks {lacking[0]}, which a delete must have to find its row."
        else:
            cause = f"The replica identity of {relation} has an excluded or generated column, so updates would fail."
        fixes = (self._by_index(leaf, needed) if withheld else _in_full(leaf) for leaf in unfit)
        return Problem("replica_identity" if has_key else "key", cause, " ".join(fixes))

    def _by_index(self, leaf: Leaf, needed: Sequence[str]) -> str:
        name = _name_of(leaf)
        index = quoted(f"{leaf.name[:40]}_replica_identity")
        optional = [
            one.name for one in self._relation.attributes if one.name in needed and not one.is_required
        ]
        return (
            "".join(f"ALTER TABLE {name} ALTER {quoted(column)} SET NOT NULL; " for column in optional)
            + f"CREATE UNIQUE INDEX {index} ON {name} ({', '.join(map(quoted, needed))}); "
            + f"ALTER TABLE {name} REPLICA IDENTITY USING INDEX {index};"
        )


def _will_do(leaf: Leaf, needed: Sequence[str], withheld: set[str], has_key: bool) -> bool:
    if leaf.identity is None:
        return not withheld
    return has_key and sends(leaf, needed) and withheld.isdisjoint(leaf.identity)


def _in_full(leaf: Leaf) -> str:
    return f"ALTER TABLE {_name_of(leaf)} REPLICA IDENTITY FULL;"


def _name_of(leaf: Leaf) -> str:
    return quoted(leaf.schema, leaf.name)

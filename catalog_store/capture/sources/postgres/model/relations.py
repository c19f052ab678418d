"""A table as Postgres's own catalog describes it."""

from msgspec import Struct


class BaseType(Struct, frozen=True, omit_defaults=True):
    """What a column's type comes down to, below any domains and arrays."""

    # Its name if it is Postgres's own or `citext`, `enum` for an enum, and otherwise empty.
    name: str
    typmod: int = -1
    # As the column declares them. Postgres does not hold an array to that.
    dimensions: int = 0
    # An enum's labels, by their oids.
    labels: dict[int, str] = {}


class Attribute(Struct, frozen=True, omit_defaults=True):
    number: int
    name: str
    type_oid: int
    typmod: int
    base: BaseType
    # The transaction that last altered it.
    altered_in: int
    is_required: bool = False
    is_generated: bool = False
    # Whether older rows show a default that they do not store.
    has_missing_value: bool = False


class Leaf(Struct, frozen=True):
    """Where rows are stored: in a plain table itself, or in one of its partitions."""

    oid: int
    schema: str
    name: str
    filenode: int
    # The transactions that attached it and its parents.
    attached_in: str
    # The columns that a change's old row has. None is all of them.
    identity: tuple[str, ...] | None
    # False for an unlogged or foreign table.
    is_logged: bool
    is_readable: bool
    # Whether row security would hide rows from our role.
    hides_rows: bool


class Membership(Struct, frozen=True):
    """A table's place in the publication."""

    # Changes when the table leaves and comes back, or the publication is altered.
    token: str
    # The numbers of the columns in its column list, if it has one.
    columns: tuple[int, ...] | None
    has_row_filter: bool
    # Postgres then keeps it from becoming unlogged.
    is_by_name: bool


class Relation(Struct, frozen=True):
    oid: int
    schema: str
    name: str
    is_partitioned: bool
    owner: str
    is_owned: bool
    is_readable: bool
    # The highest number that a column has ever had.
    highest_number: int
    attributes: tuple[Attribute, ...]
    # The columns of each unique index that holds at all times and takes no nulls, the primary key first.
    unique_keys: tuple[tuple[int, ...], ...]
    # Each one's constraint, which a reindex keeps, or else its index.
    unique_key_ids: tuple[int, ...]
    has_primary_key: bool
    leaves: tuple[Leaf, ...]
    membership: Membership | None

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"

    def has_leaf(self, oid: int | None) -> bool:
        return any(leaf.oid == oid for leaf in self.leaves)

    def attribute(self, number: int) -> Attribute | None:
        return next((attribute for attribute in self.attributes if attribute.number == number), None)


def quoted(*names: str) -> str:
    """Return an identifier, for SQL that a user is to run."""
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)

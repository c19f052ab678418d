"""How the kinds of storage differ. Callers ask these questions, and never test a location's scheme."""

from dataclasses import dataclass

from catalog_store.model.location import Location


@dataclass(frozen=True, slots=True)
class StorageTraits:
    # Whether an engine needs keys or signatures to reach a file, which then also confine it to its table.
    needs_credentials: bool
    # Whether a power cut can lose a file that an engine has finished writing, until `Store.sync`.
    needs_sync: bool
    # Whether each call waits for the network, so that several are best made at once.
    has_round_trips: bool
    # Whether a file can be renamed in one step, by which other engines keep their commits from racing.
    has_atomic_rename: bool
    hadoop_scheme: str


_TRAITS = {
    "file": StorageTraits(
        needs_credentials=False,
        needs_sync=True,
        has_round_trips=False,
        has_atomic_rename=True,
        hadoop_scheme="file",
    ),
    "s3": StorageTraits(
        needs_credentials=True,
        needs_sync=False,
        has_round_trips=True,
        has_atomic_rename=False,
        hadoop_scheme="s3a",
    ),
}


def traits_of(location: Location) -> StorageTraits:
    return _TRAITS[location.scheme]

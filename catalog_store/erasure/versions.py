"""The rule by which an erasure knows a person's rows through their changes."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from catalog_store.capture.model.events import MAX_SEQUENCE
from catalog_store.capture.model.ordering import rank

_LAST_RANK = rank(MAX_SEQUENCE, MAX_SEQUENCE)


@dataclass(frozen=True, slots=True)
class RowVersion:
    """A row as the table has it now, or as a waiting event would leave it."""

    key: str
    source: str | None
    rank: int
    matches: bool
    # In a log an insert starts another row, whoever had its id before.
    starts: bool = False


class LiveRow(NamedTuple):
    matches: bool
    is_insert: bool
    source: str | None
    row_id: str
    # None in a mirror, and in the rows that release 0.1 logged.
    epoch: int | None
    sequence: int
    key: str


def log_versions(
    rows: Sequence[LiveRow], has_been_reset: Callable[[str | None], bool]
) -> Iterator[RowVersion]:
    """Rows with no epoch cannot be put in order across a reset. Where their id was reused, each stands alone."""
    for row, stands_alone in _with_doubt(rows, has_been_reset):
        ranked = rank(row.epoch or 0, row.sequence)
        yield RowVersion(row.key, row.source, ranked, row.matches, row.is_insert or stands_alone)
        if stands_alone:
            # Nor can the rows that have an epoch be known to go on from it.
            yield RowVersion(row.key, row.source, rank(1, 0), matches=False, starts=True)


def count_in_doubt(rows: Sequence[LiveRow], has_been_reset: Callable[[str | None], bool]) -> int:
    """Count the versions that stay only because they stand alone, and so may be the person's."""
    return sum(stands_alone and not row.matches for row, stands_alone in _with_doubt(rows, has_been_reset))


def _with_doubt(
    rows: Sequence[LiveRow], has_been_reset: Callable[[str | None], bool]
) -> Iterator[tuple[LiveRow, bool]]:
    inserts = Counter(row.key for row in rows if row.is_insert and row.epoch is None)
    for row in rows:
        yield row, row.epoch is None and inserts[row.key] > 1 and has_been_reset(row.source)


class Life(NamedTuple):
    """The ranks between which a key means one row."""

    first: int = 0
    last: int = _LAST_RANK


# By key, the rows whose every version goes.
ErasedLives = Mapping[str, Sequence[Life]]


def erased_lives(matches: Iterable[tuple[str, int]], versions: Sequence[RowVersion]) -> ErasedLives:
    """Return the rows of these keys and ranks, but for those that have since become someone else's.

    The versions come in the order of their arrival.
    """
    starts = defaultdict(list)
    for key, ranked in sorted({(one.key, one.rank) for one in versions if one.starts}):
        starts[key].append(ranked)

    def life_of(key: str, ranked: int) -> Life:
        inserts = starts.get(key, [])
        at = bisect_right(inserts, ranked)
        return Life(inserts[at - 1] if at else 0, inserts[at] - 1 if at < len(inserts) else _LAST_RANK)

    latest: dict[tuple[str, Life], RowVersion] = {}
    for version in versions:
        row = (version.key, life_of(version.key, version.rank))
        before = latest.get(row)
        if before is None or before.source != version.source or before.rank <= version.rank:
            latest[row] = version
    erased = defaultdict(list)
    for key, life in sorted({(key, life_of(key, ranked)) for key, ranked in matches}):
        if (key, life) not in latest or latest[key, life].matches:
            erased[key].append(life)
    return dict(erased)


def whole_keys(lives: ErasedLives, versions: Iterable[RowVersion]) -> set[str]:
    """Return the keys that no one else's row is known to have had."""
    shared = {one.key for one in versions if not is_among(lives, one.key, one.rank)}
    return lives.keys() - shared


def is_among(lives: ErasedLives, key: str | None, ranked: int) -> bool:
    return key is not None and any(life.first <= ranked <= life.last for life in lives.get(key, ()))

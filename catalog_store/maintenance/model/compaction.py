"""Chooses the files that a compaction rewrites, and which of them are rewritten together."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

from catalog_store.formats.base import LiveFile
from catalog_store.maintenance.model.policy import BIN_PACKING, SORT
from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.partitioning import IDENTITY, PartitionField, SortField, parse_sorting
from catalog_store.model.paths import ColumnPath, resolve_path
from catalog_store.model.tables import TableDefinition
from catalog_store.model.types import Column

# Beyond this a curve leaves too few bits for each column to be of use.
MAX_CURVE_COLUMNS = 4
# Shares of the target size.
SMALL = 0.5
_OVERSIZED = 1.8
_CHEAP = 1 / 16
# Unasked, a large file is rewritten only once this share of its rows is deleted, or beside a quarter its size.
_DELETED_SHARE = 0.1
_GROWTH = 4
_PARTITIONS_PER_BATCH = 500
_AUTOMATIC_FILES = 2000


@dataclass(frozen=True, slots=True)
class CompactionBatch:
    """One Spark job: the files of one partition, or of many that each come out as one file."""

    files: Sequence[LiveFile]
    outputs: int

    @property
    def size(self) -> int:
        return total_size(self.files)

    @property
    def is_one_partition(self) -> bool:
        return len(partitions := {file.partition for file in self.files}) == 1 and None not in partitions


Group = list[LiveFile]


def total_size(files: Iterable[LiveFile]) -> int:
    return sum(file.size for file in files)


def is_oversized(file: LiveFile, target: int) -> bool:
    return file.size > _OVERSIZED * target


def by_partition(files: Iterable[LiveFile]) -> list[Group]:
    groups: defaultdict[Hashable, Group] = defaultdict(list)
    for file in files:
        groups[file.partition].append(file)
    return list(groups.values())


def worth_packing(
    files: Iterable[LiveFile], target: int, min_files: int, to_mend: Collection[str] = ()
) -> list[Group]:
    """On request: small files where there are enough, and any that is too large, has deleted rows or is `to_mend`."""

    def is_due(file: LiveFile) -> bool:
        return bool(file.delete_files) or is_oversized(file, target) or file.path in to_mend

    groups = []
    for group in by_partition(files):
        chosen = [file for file in group if file.size < SMALL * target or is_due(file)]
        if len(chosen) >= min_files or any(map(is_due, chosen)):
            groups.append(chosen)
    return groups


def worth_packing_unasked(files: Iterable[LiveFile], target: int, min_files: int) -> list[Group]:
    """Thriftier, since it repeats for ever: a trickle of tiny files must not have a large one rewritten each time."""
    groups = []
    for group in by_partition(files):
        worn = {file for file in group if _is_worn(file, target, min_files)}
        small = sorted(
            (f for f in group if f.size < SMALL * target and f not in worn), key=attrgetter("size")
        )
        size = total_size(small)
        while small and small[-1].size > max(_CHEAP * target, _GROWTH * (size - small[-1].size)):
            size -= small.pop().size
        if worn or sum(1 + file.delete_files for file in small) >= min_files:
            chosen = worn.union(small)
            groups.append([file for file in group if file in chosen])
    return groups


def _is_worn(file: LiveFile, target: int, min_files: int) -> bool:
    thinned = file.deleted_rows > 0 and file.deleted_rows >= _DELETED_SHARE * (file.rows or 0)
    return file.delete_files >= min_files or (thinned and file.size > _CHEAP * target)


def within_budget(groups: Iterable[Group], budget: int) -> list[Group]:
    """The most crowded partitions first. The first gives at least two files, so that every run gets somewhere."""
    kept: list[Group] = []
    room = _AUTOMATIC_FILES
    for group in sorted(groups, key=len, reverse=True):
        part: Group = []
        for file in group:
            if (file.size > budget or room <= 0) and (kept or len(part) > 1):
                return kept or [part]
            part.append(file)
            budget = budget - file.size
            room = room - 1
        kept.append(part)
    return kept


def batches(groups: Iterable[Group], target: int, *, largest_first: bool = True) -> Iterator[CompactionBatch]:
    """A Spark job for each of a thousand small partitions would take far longer than their rows do."""
    waiting: list[Group] = []
    for group in sorted(groups, key=total_size, reverse=largest_first):
        outputs = max(1, round(total_size(group) / target))
        alone = outputs > 1 or group[0].partition is None
        if waiting and (alone or len(waiting) == _PARTITIONS_PER_BATCH):
            yield _together(waiting)
            waiting = []
        if alone:
            yield CompactionBatch(group, outputs)
        else:
            waiting.append(group)
    if waiting:
        yield _together(waiting)


def _together(groups: Sequence[Group]) -> CompactionBatch:
    return CompactionBatch([file for group in groups for file in group], len(groups))


def bind_clustering(strategy: str, columns: Sequence[str], table: TableDefinition) -> tuple[SortField, ...]:
    """What the rows are ordered by. Bin-packing keeps the table's own order within each file."""
    if strategy == BIN_PACKING:
        if columns:
            raise InvalidInputError("columns need the strategy sort, z-order or hilbert.", field="columns")
        return table.sort_by
    if not columns:
        if strategy == SORT and table.sort_by:
            return table.sort_by
        raise InvalidInputError(f"{strategy} needs the columns to order by.", field="columns")
    if strategy == SORT:
        try:
            return parse_sorting(columns, table.columns)
        except InvalidInputError as error:
            raise InvalidInputError(error.message, field="columns") from None
    if len(columns) > MAX_CURVE_COLUMNS:
        raise InvalidInputError(f"{strategy} takes at most {MAX_CURVE_COLUMNS} columns.", field="columns")
    paths = bind_scalars(columns, table.columns, field="columns")
    return tuple(SortField(PartitionField(str(path), IDENTITY)) for path in paths)


def bind_scalars(names: Sequence[str], columns: Sequence[Column], *, field: str) -> list[ColumnPath]:
    """Distinct columns whose values can be compared."""
    if len(set(names)) < len(names):
        raise InvalidInputError(f"{field} names a column twice.", field=field)
    paths = [resolve_path(columns, name, field=field) for name in names]
    for path in paths:
        if not types.is_scalar(path.type):
            raise InvalidInputError(f"{path} is {path.type}, whose values have no order.", field=field)
    return paths

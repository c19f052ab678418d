"""Tells whether a batch or an event has been seen before."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from struct import pack, unpack

import mmh3

from catalog_store.model.capture.events import Event
from catalog_store.model.errors import InvalidSequenceError
from catalog_store.model.names import Namespace

# Neighbouring sequences share a row in the database, so that a batch costs a row or two and not one an event.
_SEQUENCE_BITS = 10
_MAX_BUCKET_EVENTS = 200_000


class Fingerprints:
    """Of one table's events in a batch. A bucket is the key under which its fingerprints are stored."""

    def __init__(self, events: Sequence[Event], *, numbered: bool) -> None:
        self._events = events
        hash_of = mmh3.hash64
        # At one position of a log, a row may change twice, or have no key to be named by.
        names = [event.row_id for event in events] if numbered else _contents(events)
        self._prints = [
            hash_of(f"{e.sequence} {e.operation} {name!s}")[0] for e, name in zip(events, names, strict=True)
        ]
        # A whole snapshot can share one position, which would make one bucket of it all.
        groups = [event.sequence >> _SEQUENCE_BITS for event in events] if numbered else self._prints
        self._groups: defaultdict[int, list[int]] = defaultdict(list)
        for index, group in enumerate(groups):
            self._groups[group].append(index)

    def digest(self) -> bytes:
        """Leaves out times and metadata, which a source may make afresh when it sends a batch again."""
        rows = b"".join([event.after for event in self._events] + [event.before for event in self._events])
        return mmh3.mmh3_x64_128_digest(_packed(self._prints) + rows)

    def buckets(self, source: str, epoch: int) -> dict[int, list[int]]:
        return {mmh3.hash64(f"{epoch} {group} {source}")[0]: found for group, found in self._groups.items()}

    def sift(
        self, buckets: Mapping[int, list[int]], stored: Mapping[int, bytes]
    ) -> tuple[Sequence[Event], dict[int, bytes]]:
        """The events that are new, and the buckets that change."""
        repeated, changed = set(), {}
        for bucket, indices in buckets.items():
            earlier = stored.get(bucket, b"")
            seen, added = set(unpack(f"<{len(earlier) // 8}q", earlier)), []
            for index in indices:
                if (fingerprint := self._prints[index]) in seen:
                    repeated.add(index)
                else:
                    seen.add(fingerprint)
                    added.append(fingerprint)
            if len(seen) > _MAX_BUCKET_EVENTS:
                raise InvalidSequenceError(
                    f"Over {_MAX_BUCKET_EVENTS:,} events share a sequence: give each event its own.",
                    field="events",
                )
            if added:
                changed[bucket] = earlier + _packed(added)
        if not repeated:
            return self._events, changed
        return [event for index, event in enumerate(self._events) if index not in repeated], changed


def batch_digest(namespace: Namespace, tables: Mapping[str, Fingerprints]) -> bytes:
    content = (namespace, sorted((name, prints.digest()) for name, prints in tables.items()))
    return hashlib.blake2b(repr(content).encode(), digest_size=16).digest()


def _contents(events: Sequence[Event]) -> Iterator[object]:
    """Rows with no key may well be equal, so those are numbered within the batch."""
    equals = Counter[tuple[int, str, bytes]]()
    for event in events:
        content = b"".join((event.before, event.after))
        if event.row_id is None:
            equals[same := (event.sequence, event.operation, content)] += 1
            content += b" %d" % equals[same]
        yield content


def _packed(numbers: Sequence[int]) -> bytes:
    return pack(f"<{len(numbers)}q", *numbers)

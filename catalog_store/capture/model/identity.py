"""Tells whether a batch or an event has been seen before."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from struct import pack, unpack

import mmh3

from catalog_store.capture.model.events import Event, EventIdentity
from catalog_store.model.errors import InvalidSequenceError
from catalog_store.model.names import Namespace

# Neighbouring sequences share a row in the database, so that a batch costs a row or two and not one an event.
_SEQUENCE_BITS = 10
_MAX_BUCKET_EVENTS = 200_000


class Fingerprints:
    """Of one table's events in a batch. A bucket is the key under which its fingerprints are stored."""

    def __init__(self, events: Sequence[Event], identities: Sequence[EventIdentity] | None) -> None:
        self._events = events
        hash_of = mmh3.hash64
        self._known_new = {index for index, identity in enumerate(identities or ()) if identity.is_new}
        self._known_repeats = {index for index, identity in enumerate(identities or ()) if identity.is_repeat}
        if identities is None:
            self._prints = [hash_of(f"{e.sequence} {e.operation} {e.row_id!s}")[0] for e in events]
            groups = [event.sequence >> _SEQUENCE_BITS for event in events]
        else:
            # A whole snapshot can share one position, which would make one bucket of it all.
            groups = self._prints = [hash_of(identity.text)[0] for identity in identities]
        self._groups: defaultdict[int, list[int]] = defaultdict(list)
        for group, indices in groupby(range(len(groups)), groups.__getitem__):
            self._groups[group] += indices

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
        repeated = set(self._known_repeats)
        changed = {}
        for bucket, indices in buckets.items():
            earlier = stored.get(bucket, b"")
            seen = _unpacked(earlier)
            added = [self._prints[index] for index in indices]
            expected = len(seen) + len(added)
            seen.update(added)
            if len(seen) < expected:
                added, again = self._split(indices, earlier)
                repeated |= again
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

    def _split(self, indices: Sequence[int], earlier: bytes) -> tuple[list[int], set[int]]:
        """Return the fingerprints that a bucket lacks, and the indices of the events that are repeats."""
        seen = _unpacked(earlier)
        added = []
        repeated = set()
        for index in indices:
            if (fingerprint := self._prints[index]) not in seen:
                seen.add(fingerprint)
                added.append(fingerprint)
            elif index not in self._known_new:
                repeated.add(index)
        return added, repeated


def batch_digest(namespace: Namespace, tables: Mapping[str, Fingerprints]) -> bytes:
    content = (namespace, sorted((name, prints.digest()) for name, prints in tables.items()))
    return hashlib.blake2b(repr(content).encode(), digest_size=16).digest()


def awaited_row(source: str, row_id: object) -> int:
    """Return the number under which a dead letter waits for another event of its row."""
    return mmh3.hash64(f"{row_id!s} {source}")[0]


def _unpacked(packed: bytes) -> set[int]:
    return set(unpack(f"<{len(packed) // 8}q", packed))


def _packed(numbers: Sequence[int]) -> bytes:
    return pack(f"<{len(numbers)}q", *numbers)

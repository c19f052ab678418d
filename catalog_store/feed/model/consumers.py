"""A stored offset."""

from dataclasses import dataclass

MAX_CONSUMERS = 1_000


@dataclass(frozen=True, slots=True)
class Consumer:
    name: str
    # None until it has read anything: it then starts with the current rows.
    cursor: str | None
    owner: str
    actor: str
    created_at: int
    updated_at: int

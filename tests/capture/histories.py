"""Seeded histories of row changes, what they should leave, and an unreliable way to deliver them."""

from tests.capture.senders import batch, event

COLUMNS = ("id", "region", "score", "notes")


def history(random, length, keys, table="t", *, first_sequence=1):
    """One source's events, in order."""
    events, alive, sequence = [], set(), first_sequence - 1
    for _ in range(length):
        # Sequences have gaps, now and then wide ones.
        sequence += random.choice((1, 1, 1, 2, 5000))
        key = random.choice(keys)
        if key in alive and random.random() < 0.25:
            alive.remove(key)
            events.append(event(sequence, "DELETE", str(key), None, table))
            continue
        row = {
            "id": key,
            "region": random.choice(("eu", "us", "ap")),
            "score": random.choice((None, random.randrange(-99, 99))),
            "notes": f"written at {sequence}",
        }
        unchanged = [name for name in ("score", "notes") if key in alive and random.random() < 0.3]
        after = {name: value for name, value in row.items() if name not in unchanged}
        operation = "UPDATE" if key in alive else "INSERT"
        events.append(event(sequence, operation, str(key), after, table, unchanged=unchanged))
        alive.add(key)
    return events


def model(histories):
    """The rows, as sorted tuples of source, row id, sequence and `COLUMNS`."""
    rows = {}
    for source, events in histories.items():
        for change in events:
            name = source, change["rowId"]
            if change["operation"] == "DELETE":
                del rows[name]
            else:
                kept = {column: rows[name][column] for column in change["unchanged"]}
                rows[name] = {**change["after"], **kept, "_sequence": change["sequence"]}
    return sorted((*name, row["_sequence"], *(row[c] for c in COLUMNS)) for name, row in rows.items())


def as_tuples(rows):
    return sorted(tuple(row[c] for c in ("_source", "_source_row_id", "_sequence", *COLUMNS)) for row in rows)


def deliveries(random, histories, *, largest=20):
    """Batches in no order, in which every event comes at least once, and some batches come twice."""
    batches = []
    for source, events in histories.items():
        pending = [*events, *random.sample(events, len(events) // 3)]
        random.shuffle(pending)
        while pending:
            size = random.randint(1, largest)
            batches.append(batch(len(batches) + 1, *pending[:size], source=source))
            del pending[:size]
    batches += random.sample(batches, len(batches) // 5)
    random.shuffle(batches)
    return batches


def split(items, count):
    return [items[len(items) * index // count : len(items) * (index + 1) // count] for index in range(count)]

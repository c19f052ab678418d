"""Changes one part of a valid document at random."""

import copy

ODD_VALUES = [
    *[None, True, 0, -1, -2, 1, 2, 3, 1.5, 2**31 - 1, 2**31, 2**63 - 1, 2**63, -(2**63)],
    *["", " ", "\x00", "é", "x" * 3000, "main", "long", "variant", "struct", "list", "void", "tag"],
    *[[], {}, [None], [[]], [{}], [1], ["x"], {"\x00": "\x00"}, {"type": []}],
]


def places(node):
    """Every container in a document, with each of its keys."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def mutated(body, chance):
    body = copy.deepcopy(body)
    found = list(places(body))
    (parent, key), (other, other_key), roll = chance.choice(found), chance.choice(found), chance.random()
    if roll < 0.15:
        del parent[key]
    else:
        parent[key] = copy.deepcopy(other[other_key] if roll < 0.3 else chance.choice(ODD_VALUES))
    return body

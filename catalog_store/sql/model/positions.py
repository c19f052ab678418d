"""Finds the place in a user's text of what Spark points to in the generated SQL."""

from sqlglot.tokenizer_core import Token

from catalog_store.sql.model.dialect import ExactSpark


def locate(text: str, generated: str, start: int) -> tuple[int | None, int | None]:
    """Return the line and the column of the word at `start`, unless the two texts have it unequally often."""
    tokens = ExactSpark().tokenize(generated)
    pointed = next((token for token in tokens if token.start >= start), None)
    if pointed is None:
        return None, None
    ours = _like(pointed, tokens)
    theirs = _like(pointed, ExactSpark().tokenize(text))
    if len(ours) != len(theirs):
        return None, None
    at = theirs[ours.index(pointed)].start
    return text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)


def _like(wanted: Token, tokens: list[Token]) -> list[Token]:
    return [token for token in tokens if token.text.lower() == wanted.text.lower()]

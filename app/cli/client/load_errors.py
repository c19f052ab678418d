"""Words a refused upload in the flags of `lakeward load`, where the server names its parameters."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from app.cli.client import output
from app.cli.client.connection import RefusalError

_QUOTED = r"""(?<![\w=])(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_NAMES = "header_row|skip_rows|skip_last|date_format|merge_schema"
# These are ordinary words too, and so count only in advice, with a value, or as the subject of a message.
_WORDS = "delimiter|decimal|null|encoding|sheet|percent|types|mode"
_OPTION = (
    rf"{_QUOTED}|\b(?P<name>{_NAMES}|(?:{_WORDS})(?==)|(?<=[Pp]ass )(?:{_WORDS})|^(?:{_WORDS})(?= is ))"
    r"(?P<equals>=)?"
)


class LoadRefusalError(RefusalError):
    def format_message(self) -> str:
        choices = self.error.get("choices", ())
        lines = [output.printable(_with_flags(self.error["message"], choices))]
        for choice in choices:
            lines.append(output.printable(f"  {_flags_for(choice)} reads it as: {choice['example']}"))
        return "\n".join(lines)


def _with_flags(message: str, choices: Sequence[Mapping[str, Any]]) -> str:
    spelled = {f"{choice['option']}={choice['value']}": _flags_for(choice) for choice in choices}

    def reword(match: re.Match[str]) -> str:
        if not match["name"]:
            return spelled.get(match[0], match[0])
        return _flag(match["name"]) + (" " if match["equals"] else "")

    alternatives = [*map(re.escape, sorted(spelled, key=len, reverse=True)), _OPTION]
    return re.sub("|".join(alternatives), reword, message)


def _flag(option: str) -> str:
    return "--type" if option == "types" else f"--{option.replace('_', '-')}"


def _flags_for(choice: Mapping[str, Any]) -> str:
    flag = _flag(choice["option"])
    if choice["option"] == "merge_schema":
        return flag
    values = [str(choice["value"])]
    if choice["option"] == "types":
        values = [f"{name}={spelled}" for name, spelled in json.loads(choice["value"]).items()]
    return " ".join(f"{flag} {shlex.quote(value)}" for value in values)

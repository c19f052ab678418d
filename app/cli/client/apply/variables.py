"""`${NAME}` in the file that `lakeward apply` takes."""

import os
import re
from collections.abc import Mapping
from typing import Any

import click

from catalog_store.model import exact_json

_VARIABLE = re.compile(r"\$(\$?)\{([^}]*)\}")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SCALAR = re.compile(r"true|false|(0|[1-9][0-9]*)(\.[0-9]+)?")
# A tenant's settings that are numbers and booleans, which the environment can give only as text.
_TYPED = ("quota", "capture", "maintenance")


class Variables:
    """In values alone, and after parsing, so that a secret's own characters mean nothing."""

    def __init__(self) -> None:
        # As JSON, the texts that took a value from the environment.
        self._secrets: set[str] = set()

    def substitute(self, content: Mapping[str, Any]) -> Any:
        # Through JSON, so that its numbers compare with the server's.
        return self._substituted(exact_json.loads(exact_json.dumps(content)), ())

    def hide(self, difference: str) -> str:
        """The old value goes too, since it was a secret as well."""
        is_secret = any(secret in difference for secret in self._secrets)
        return f"{difference.partition(':')[0]}: (not shown)" if is_secret else difference

    def _substituted(self, value: Any, path: tuple[str, ...]) -> Any:
        if isinstance(value, dict):
            return {key: self._substituted(member, (*path, key)) for key, member in value.items()}
        if isinstance(value, list):
            return [self._substituted(member, path) for member in value]
        if not isinstance(value, str):
            return value
        text = _VARIABLE.sub(_from_environment, value)
        if all(escape for escape, _ in _VARIABLE.findall(value)):
            return text
        if len(path) > 3 and path[0] == "tenants" and path[2] in _TYPED and _SCALAR.fullmatch(text):
            return exact_json.loads(text)
        self._secrets.add(exact_json.dumps(text).decode())
        return text


def _from_environment(match: re.Match[str]) -> str:
    if match[1]:
        return match[0][1:]
    if not _NAME.fullmatch(match[2]):
        start = re.split(r"\W", match[2])[0]
        raise click.ClickException(
            f"Only a variable's name can stand in ${{{start}…}}. For the text itself, write $${{…}}."
        )
    if not (value := os.environ.get(match[2])):
        raise click.ClickException(f"The file needs the environment variable {match[2]}, which is not set.")
    return value

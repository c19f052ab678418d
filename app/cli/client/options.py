"""The options that the client commands share."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click
import yaml

from app.cli.client import output
from app.cli.client.connection import Connection, RefusalError, is_local
from catalog_store.model import exact_json
from catalog_store.model.errors import InvalidInputError

Command = Callable[..., None]

url_option = click.option(
    "--url", envvar="LAKEWARD_URL", default="http://127.0.0.1:8181", show_default=True, show_envvar=True
)


def calls_api(command: Command) -> Command:
    """The command gets a `Connection` first, and takes --url, --token and --json."""

    @click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
    @url_option
    @click.option(
        "--token", envvar="LAKEWARD_TOKEN", show_envvar=True, help="By default, a local server's own."
    )
    @wraps(command)
    def wrapper(as_json: bool, url: str, token: str | None, **arguments: Any) -> None:
        click.get_current_context().meta[output.JSON_WANTED] = as_json
        try:
            command(Connection(url, (token or _local_token(url)).strip()), **arguments)
        except RefusalError as refusal:
            if as_json:
                output.as_json({"error": refusal.error})
            raise

    return wrapper


def _local_token(url: str) -> str:
    """The operator's token of a server started in this folder, which is never sent to another host."""
    file = Path(os.environ.get("LAKEWARD_DATA_DIR") or ".lakeward") / "admin-token"
    if is_local(url):
        if token := os.environ.get("LAKEWARD_ADMIN_TOKEN"):
            return token
        if os.access(file, os.R_OK):
            return file.read_text()
    raise click.ClickException("Give a token, with --token or LAKEWARD_TOKEN.")


def given(**fields: Any) -> dict[str, Any]:
    """Without the options that were left out."""
    return {name: value for name, value in fields.items() if value not in (None, (), {})}


def point_in_time(command: Command) -> Command:
    """The command gets `point`, to add to its request."""

    @click.option("--as-of", metavar="TIME", help="A commit time, such as 2026-12-01T00:00:00Z.")
    @click.option("--snapshot", metavar="ID")
    @click.option("--ref", metavar="NAME", help="A branch or tag.")
    @wraps(command)
    def wrapper(*first: Any, as_of: str | None, snapshot: str | None, ref: str | None, **rest: Any) -> None:
        command(*first, point=given(as_of=as_of, snapshot_id=snapshot, ref=ref), **rest)

    return wrapper


def pairs_option(flag: str, name: str, **options: Any) -> Callable[[Command], Command]:
    def split(_context: click.Context, _option: click.Parameter, values: Sequence[str]) -> dict[str, str]:
        if lone := [value for value in values if "=" not in value]:
            raise click.BadParameter(f"{lone[0]!r} is not {options['metavar']}.")
        pairs = dict(value.split("=", 1) for value in values)
        if len(pairs) < len(values):
            [(twice, _)] = Counter(value.partition("=")[0] for value in values).most_common(1)
            raise click.BadParameter(f"{twice!r} is given twice.")
        return pairs

    options.setdefault("metavar", "KEY=VALUE")
    return click.option(flag, name, multiple=True, callback=split, **options)


class JsonText(click.ParamType[Any]):
    name = "JSON"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return exact_json.loads(value)
        except InvalidInputError as error:
            self.fail(error.message, param, ctx)


class _DocumentLoader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """PyYAML would keep only the last of two equal keys."""
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return node


# JSON has no dates, so one stays as it was written.
_DocumentLoader.add_constructor("tag:yaml.org,2002:timestamp", lambda _loader, node: node.value)


class DocumentFile(click.File):
    """An object in a YAML or JSON file."""

    def __init__(self) -> None:
        super().__init__(encoding="utf-8-sig")

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            text = super().convert(value, param, ctx).read()
            # YAML would refuse JSON that is indented with tabs.
            is_json = str(value).lower().endswith(".json")
            document = exact_json.loads(text) if is_json else yaml.load(text, _DocumentLoader)
            exact_json.dumps(document)
        except yaml.MarkedYAMLError as error:
            # Its own message quotes the line, which may hold a password.
            mark = error.problem_mark
            place = f", at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
            self.fail(f"{value} cannot be read: {error.problem}{place}.", param, ctx)
        except (InvalidInputError, yaml.YAMLError, UnicodeDecodeError, TypeError) as error:
            self.fail(f"{value} cannot be read: {error}", param, ctx)
        if not isinstance(document, dict):
            self.fail(f"{value} must hold an object.", param, ctx)
        return document

"""What the commands print: tables for people and JSON for scripts on stdout, all else on stderr."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import reduce
from typing import Any, BinaryIO

import click
from rich import box, filesize, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from catalog_store.model import exact_json

JSON_WANTED = "lakeward.json"
_UNBOUNDED = 1_000_000
# What would move a terminal's cursor, or turn the direction of the text around it.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

Record = Mapping[str, Any]


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def wants_json() -> bool:
    return click.get_current_context().meta[JSON_WANTED]


def note(message: str) -> None:
    click.echo(printable(message), err=True)


def as_json(value: object) -> None:
    click.echo(exact_json.dumps(value))


def done(result: object, message: str) -> None:
    if wants_json():
        as_json(result or {})
    else:
        click.echo(printable(message))


def record(result: Record) -> None:
    if wants_json():
        as_json(result)
    else:
        _console().print(_pairs((key, _cell(value, key)) for key, value in _flattened(result)))


def listing(items: Iterable[Record], *paths: str, empty: str) -> None:
    """Each path is a column: a field, with dots to reach inside one."""
    items = list(items)
    if wants_json():
        as_json(items)
    elif items:
        names = [path.rpartition(".")[2] for path in paths]
        cells = [[_cell(_reach(item, path), path) for path in paths] for item in items]
        _grid([_title(name) for name in names], cells)
    else:
        note(empty)


def rows(names: Sequence[str], values: Sequence[Record]) -> None:
    _grid(names, [[_value(row[name]) for name in names] for row in values])


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _console() -> Console:
    console = Console()
    # In a pipe a line is never folded, so that grep finds it whole.
    return console if console.is_terminal else Console(width=_UNBOUNDED)


def _grid(names: Sequence[str], cells: Sequence[Sequence[Text]]) -> None:
    console = _console()
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(names):
        numeric = any(row[index].justify == "right" for row in cells)
        table.add_column(Text(printable(name)), justify="right" if numeric else "left")
    for row in cells:
        table.add_row(*row)
    if console.measure(table, options=console.options.update_width(_UNBOUNDED)).maximum <= console.width:
        console.print(table)
        return
    # Too wide for the terminal, where squeezed columns could not be read.
    for number, row in enumerate(cells, 1):
        console.rule(str(number), align="left", style="dim")
        console.print(_pairs(zip(names, row, strict=True)))


def _pairs(pairs: Iterable[tuple[str, Text]]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold")
    table.add_column(overflow="fold")
    for name, value in pairs:
        value.justify = "left"
        table.add_row(Text(printable(name)), value)
    return table


def _flattened(result: Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in result.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _reach(item: Any, path: str) -> Any:
    return reduce(lambda value, key: value and value.get(key), path.split("."), item)


def _title(name: str) -> str:
    return name.removesuffix("_bytes").replace("_", " ")


def _cell(value: Any, field: str) -> Text:
    """A field of the API's own, which may be rounded and joined as a table's value never is."""
    if value in (None, [], {}):
        return Text("-", style="dim")
    if isinstance(value, int) and "bytes" in field:
        return Text(filesize.decimal(value), justify="right")
    if field == "namespace":
        return _value(value.replace("\x1f", "."))
    if isinstance(value, list):
        return Text("\n").join(_value(item) for item in value)
    return _value(value)


def _value(value: Any) -> Text:
    if value is None:
        return Text("null", style="dim")
    text = value if isinstance(value, str) else exact_json.dumps(value).decode()
    return Text(printable(text), justify="right" if type(value) in (int, Decimal) else None)


def _bar(*columns: progress.ProgressColumn) -> progress.Progress:
    console = Console(stderr=True)
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        *columns,
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )


@contextmanager
def job_progress() -> Iterator[Callable[[Record], None]]:
    with _bar(progress.TaskProgressColumn()) as bar:
        task = bar.add_task("", total=1)

        def show(job: Record) -> None:
            state = "waiting for a worker" if job["state"] == "queued" else job["state"]
            bar.update(task, description=f"{job['kind']}: {state}", completed=job["progress"], refresh=True)

        yield show


@contextmanager
def upload_progress(file: BinaryIO, size: int) -> Iterator[BinaryIO]:
    with _bar(progress.DownloadColumn(), progress.TransferSpeedColumn()) as bar:
        yield bar.wrap_file(file, size, description="uploading")

"""The lines that close a file and are not its rows: totals and notes."""

import re
from collections.abc import Callable, Iterable, Iterator

from catalog_store.model import limits
from catalog_store.model.errors import InvalidInputError, TooLargeError
from catalog_store.rows.options import ReadOptions
from catalog_store.rows.problems import Choice, shortened

# No more lines than these are taken for a footer.
MAX_FOOTER_LINES = 20
_LINE_END = re.compile(r"\r\n|\n|\r")
# A spreadsheet saves an empty row as bare delimiters.
_BLANK = " \t\r\n,;|"


def without_last_lines(texts: Iterable[str], options: ReadOptions) -> Iterator[str]:
    """Leave out the `skip_last` lines. Blank lines at the very end do not count."""
    if not (count := options.skip_last):
        yield from texts
        return
    held = ""
    has_kept_any = False
    for text in texts:
        held += text
        starts = [line_end.end() for line_end in _LINE_END.finditer(_filled(held, options))]
        if len(starts) >= count:
            yield held[: starts[-count]]
            held = held[starts[-count] :]
            has_kept_any = True
        if len(held) > limits.MAX_ROW_BYTES:
            raise TooLargeError(
                f"The lines to leave out at the end have over {limits.MAX_ROW_BYTES // limits.MIB} MiB.",
                field="skip_last",
            )
    if not has_kept_any:
        raise InvalidInputError(f"skip_last is {count}, which leaves no line of the file.", field="skip_last")


class Footer:
    """Words the choices that leave out a file's last lines."""

    def __init__(self, read_texts: Callable[[], Iterable[str]], options: ReadOptions) -> None:
        self._read_texts = read_texts
        self._options = options

    def choices(self, first_line: int) -> list[Choice]:
        """Return the choice that leaves out all from this line on, unless that is too much. It reads the file."""
        last_line = 0
        line = 1
        held = ""
        for text in self._read_texts():
            # A CR and its LF may be in two blocks.
            whole = (held + text).removesuffix("\r")
            held = (held + text)[len(whole) :]
            if filled := _filled(whole, self._options):
                last_line = line + len(_LINE_END.findall(filled))
            line += len(_LINE_END.findall(whole))
        count = last_line - first_line + 1
        if not 0 < count <= MAX_FOOTER_LINES + (self._options.skip_last or 0):
            return []
        example = f"without line {first_line}" if count == 1 else f"without lines {first_line} to {last_line}"
        return [Choice(option="skip_last", value=count, example=example)]

    def refusal(self, line: int, problem: str, cells: Iterable[str]) -> InvalidInputError:
        keeping = Choice(option="skip_last", value=0, example=shortened(f"with the row {' | '.join(cells)}"))
        choices = [*self.choices(line), *([] if self._options.skip_last else [keeping])]
        advice = " or ".join(f"skip_last={choice['value']}" for choice in choices)
        return InvalidInputError(
            f"Line {line} {problem} " + (f"Pass {advice}." if advice else "Remove it."),
            field="skip_last",
            row=line,
            choices=choices,
        )


def _filled(text: str, options: ReadOptions) -> str:
    return text.rstrip(_BLANK + (options.delimiter or ""))

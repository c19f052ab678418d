"""The client commands, run in the test's process or on a real terminal."""

import json
import os
import pty
import signal
import subprocess
from contextlib import suppress

from click.testing import CliRunner

from app.cli.main import cli
from tests.support.servers import LAKEWARD


class Commands:
    def __init__(self, client):
        self.environment = {"LAKEWARD_URL": client.url, "LAKEWARD_TOKEN": client.token}

    def __call__(self, *arguments, exit_code=0, **options):
        result = CliRunner(env=self.environment).invoke(
            cli, [str(argument) for argument in arguments], catch_exceptions=False, **options
        )
        assert result.exit_code == exit_code, result.output
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def lines(self, *arguments):
        """The words of each line, without the rule under a table's head."""
        return [line.split() for line in self(*arguments).stdout.splitlines() if "──" not in line]

    def start_on_terminal(self, *arguments, columns=100):
        return Terminal([LAKEWARD, *map(str, arguments)], self.environment | {"COLUMNS": str(columns)})


class Terminal:
    def __init__(self, command, environment):
        self._screen, line = pty.openpty()
        environment = os.environ | environment | {"TERM": "xterm"}
        # A test run in the background ignores Ctrl-C, and so would the command.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        self.process = subprocess.Popen(command, env=environment, stdin=line, stdout=line, stderr=line)
        os.close(line)
        self._shown = b""

    def read_until(self, text):
        while text.encode() not in self._shown:
            self._shown += os.read(self._screen, 65536)

    def finish(self):
        """All that was shown. Linux ends a terminal's output with an error."""
        with suppress(OSError):
            while chunk := os.read(self._screen, 65536):
                self._shown += chunk
        os.close(self._screen)
        self.process.wait()
        return self._shown.decode()

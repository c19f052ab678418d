"""An API in the test's process that does what it is asked, and then hangs up."""

import socket
from contextlib import contextmanager
from unittest import mock


@contextmanager
def losing_answers(api, method, path_end, times=None):
    """Loses the answers to such requests: all of them, or the first few."""
    serve = api.app.wsgi_app
    lost = []

    def hang_up(environ, start_response):
        body = serve(environ, start_response)
        is_meant = environ["REQUEST_METHOD"] == method and environ["PATH_INFO"].endswith(path_end)
        if is_meant and len(lost) != times:
            lost.append(environ["PATH_INFO"])
            environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
        return body

    with mock.patch.object(api.app, "wsgi_app", hang_up):
        yield
    assert lost

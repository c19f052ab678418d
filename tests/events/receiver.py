"""A webhook's endpoint, which checks each signature with the `standardwebhooks` library."""

from threading import Thread

from standardwebhooks import Webhook, WebhookVerificationError
from werkzeug import Request, Response
from werkzeug.serving import make_server

from tests.support.client import Client
from tests.support.tables import unique


class Receiver(Client):
    """`answer` is given each event, and returns a status or a response. Paths are from the webhook's own."""

    def __init__(self, server, answer=lambda event: 204, **settings):
        self.name, self.answer = unique("hook"), answer
        super().__init__(server.url, server.operator.token, f"/api/v1/webhooks/{self.name}")
        self.taken, self.paths, self.forged = [], [], 0
        self._server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        self.address = f"http://127.0.0.1:{self._server.port}/in"
        self.secret = self.put("", {"url": self.address, **settings}, expect=201)["secret"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.delete()
        self._server.shutdown()
        self._server.server_close()

    @Request.application
    def _serve(self, request):
        self.paths.append(request.path)
        try:
            event = Webhook(self.secret).verify(request.get_data(), dict(request.headers))
        except WebhookVerificationError:
            self.forged += 1
            return Response(status=401)
        assert request.headers["webhook-id"] == event["id"]
        answer = self.answer(event)
        response = answer if isinstance(answer, Response) else Response(status=answer)
        if response.status_code < 300:
            self.taken.append(event)
        return response

"""The real API, with a WebSocket that stays open, for `worker_classes`."""

from typing import Any

from flask import Flask
from flask_sock import Sock

from app.factory import create_app
from catalog_store.db.migrate import upgrade
from catalog_store.logs import configure_logs
from catalog_store.services import Catalog
from catalog_store.settings import read_settings


def build() -> Flask:
    configure_logs("error")
    catalog = Catalog(read_settings())
    upgrade(catalog.resources.database)
    app = create_app(catalog)

    @Sock(app).route("/echo")
    def echo(socket: Any) -> None:
        while True:
            socket.send(socket.receive())

    return app

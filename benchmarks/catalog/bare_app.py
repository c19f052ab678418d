"""The least that a load could cost in Flask: one indexed query, and bytes that are at hand."""

from pathlib import Path

import sqlalchemy as sa
from flask import Flask, Response

from catalog_store.db.schema import tabulars


def build(database_url: str, answer_file: str) -> Flask:
    app = Flask("bare")
    answer = Path(answer_file).read_bytes()
    url = sa.make_url(database_url).set(drivername="postgresql+psycopg")
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", pool_size=10)
    version = sa.select(tabulars.c.version).where(tabulars.c.id == sa.bindparam("id"))

    @app.get("/<table_id>")
    def load(table_id: str) -> Response:
        with engine.connect() as connection:
            connection.scalar(version, {"id": table_id})
        return Response(answer, mimetype="application/json")

    return app

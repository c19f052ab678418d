"""/ui and /docs: the pages for people."""

from flask import Flask

from app.dashboard import pages, session


def install(app: Flask) -> None:
    app.register_blueprint(session.blueprint)
    app.register_blueprint(pages.blueprint)

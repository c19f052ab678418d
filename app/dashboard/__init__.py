"""/ui and /docs: the pages for people."""

from flask import Flask


def install(app: Flask) -> None:
    pass

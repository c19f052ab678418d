"""Serves the pages. They hold no data: their scripts fetch it from the public API."""

from importlib.resources import files

from flask import Blueprint, Response, render_template, request, send_from_directory, url_for
from werkzeug import Response as BaseResponse
from werkzeug.utils import redirect

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# With trusted types and no policy for them, the browser itself refuses to parse any string as markup.
_DASHBOARD_POLICY = f"{_POLICY}; img-src 'self'; require-trusted-types-for 'script'; trusted-types 'none'"
_REFERENCE_POLICY = f"{_POLICY}; img-src 'self' data:"

blueprint = Blueprint(
    "pages", __name__, static_folder="static", static_url_path="/ui/static", template_folder="templates"
)


@blueprint.before_app_request
def _lead_browsers_in() -> BaseResponse | None:
    """Not a route, so that a client with a wrong URL still gets the API's 404."""
    if request.path == "/" and request.method == "GET" and "text/html" in request.accept_mimetypes.values():
        return redirect(url_for("pages.dashboard"))
    return None


@blueprint.get("/ui/", strict_slashes=False)
@blueprint.get("/ui/<path:_page>")
def dashboard(_page: str = "") -> str:
    return render_template("dashboard.html")


@blueprint.get("/docs/", strict_slashes=False)
def reference() -> Response:
    return Response(render_template("reference.html"), headers={"Content-Security-Policy": _REFERENCE_POLICY})


@blueprint.get('/docs/<any("swagger-ui-bundle.js", "swagger-ui.css"):name>')
def swagger_ui(name: str) -> Response:
    return send_from_directory(str(files("flask_swagger_ui") / "dist"), name)


@blueprint.after_request
def _confine(response: Response) -> Response:
    response.headers.setdefault("Content-Security-Policy", _DASHBOARD_POLICY)
    response.headers["Referrer-Policy"] = "same-origin"
    return response

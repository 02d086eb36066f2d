"""Routes requests to the pages, and refuses those that are not reads from this machine."""

import logging
import random
from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import urlencode

from flask import Blueprint, Flask, abort, current_app, g, redirect, request
from werkzeug import Response
from werkzeug.exceptions import HTTPException

from progsmith.dashboard import campaign_views, corpus_views, sample_views, views
from progsmith.dashboard.background import Deadline
from progsmith.dashboard.catalog import Catalog, SampleFolder
from progsmith.dashboard.loader import Loader
from progsmith.dashboard.outcomes import OUTCOMES
from progsmith.dashboard.rendering import ASSETS, policy, render, warm_up
from progsmith.dashboard.search import ORDERS
from progsmith.errors import ProgsmithError

logger = logging.getLogger(__name__)

DEADLINE_SECONDS = 0.2
PENDING_REFRESH_MS, LIVE_REFRESH_MS = 200, 3000
_LOCAL_HOSTS = ("127.0.0.1", "localhost", "[::1]")  # on any port, for tunnels
_HEADERS = {
    "Content-Security-Policy": policy("'self'", "'self'")
    + "; connect-src 'self'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
Found = TypeVar("Found")

pages = Blueprint("pages", __name__)


def create_app(catalog: Catalog) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.debug = False  # whatever FLASK_DEBUG says
    app.extensions["catalog"] = catalog
    app.register_blueprint(pages)
    warm_up()
    return app


@pages.before_app_request
def _admit() -> Response | None:
    g.loader = Loader(current_app.extensions["catalog"], Deadline(DEADLINE_SECONDS))
    # Any web site can point its own name at this machine, and would then be of the same origin.
    host = request.headers.get("Host", "").lower()
    if host not in _LOCAL_HOSTS and host.rpartition(":")[0] not in _LOCAL_HOSTS:
        return Response("The dashboard answers only to localhost.", 403, mimetype="text/plain")
    if request.method not in ("GET", "HEAD"):
        return Response("The dashboard is read-only.", 405, {"Allow": "GET, HEAD"}, "text/plain")
    return None


@pages.after_app_request
def _restrict(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


@pages.app_errorhandler(Exception)
def _explain(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        view = {"heading": error.name, "problem": error.description}
        return _page("problem.html", view, status=error.code or 500)
    if isinstance(error, ProgsmithError | OSError):
        return _page("problem.html", {"heading": "Cannot be shown", "problem": str(error)})
    logger.warning("the dashboard failed on %s: %r", request.path, error, exc_info=error)
    return _page("problem.html", {"heading": "Failed", "problem": repr(error)}, status=500)


@pages.get("/assets/<name>")
def asset(name: str) -> Response:
    content = _found(ASSETS, name).read_bytes()
    kind = "text/css" if name.endswith(".css") else "text/javascript"
    response = Response(content, mimetype=kind, headers={"Cache-Control": "no-cache"})
    response.add_etag()
    return response.make_conditional(request)


@pages.get("/")
def overview() -> Response:
    return _page("overview.html", views.overview(g.loader), is_live=True)


@pages.get("/corpora/<name>")
def corpus(name: str) -> Response:
    view = corpus_views.corpus_view(g.loader, _found(g.loader.catalog.corpora(), name))
    index, outcome = view["index"].value, _text("outcome") if _text("outcome") in OUTCOMES else ""
    rows = index.search(_query(), outcome, _text("cause")) if index else []
    files = views.page_of(rows, _at(), corpus_views.FILES_PER_PAGE)
    return _page("corpus.html", view | {"files": files})


@pages.get("/corpora/<name>/files/<int:number>")
@pages.get("/corpora/<name>/files/random")
def file(name: str, number: int | None = None) -> Response:
    answer = g.loader.corpus_index(_found(g.loader.catalog.corpora(), name))
    if not (index := answer.value):
        return _page("problem.html", {"heading": "Reading the corpus", "problem": answer.problem})
    if number is None:
        row = random.choice([row for row in index.rows if row.programs] or abort(404))
        return redirect(str(row.number + 1))
    if not 1 <= number <= len(index.rows):
        abort(404, "The corpus has no such file.")
    view = corpus_views.file_view(g.loader, index, number - 1, _at(), _text("tokens"))
    return _page("file.html", view)


@pages.get("/models/<name>")
def model(name: str) -> Response:
    run = g.loader.catalog.run(name) or abort(404, "There is no such model.")
    view, wanted = views.model_view(g.loader, run), request.args.get("step", type=int)
    epochs = [epoch for epoch in view["previewed"] if epoch["step"] == wanted] or view["previewed"]
    view["epoch"] = epoch = epochs[-1] if epochs else None
    view["previews"] = epoch and g.loader.previews(run.path, epoch["step"])
    return _page("model.html", view, is_live=run.state == "training")


@pages.get("/sweeps/<name>")
def sweep(name: str) -> Response:
    path = _found(g.loader.catalog.paths("sweeps"), name)
    return _page("sweep.html", views.sweep_view(g.loader, name, path, _at()), is_live=True)


@pages.get("/campaigns/<name>")
def campaign(name: str) -> Response:
    view = campaign_views.campaign_view(_found(g.loader.catalog.paths("campaigns"), name), _at())
    return _page("campaign.html", view, is_live=view["is_running"])


@pages.get("/samples/<name>")
def samples(name: str) -> Response:
    folder, order = _folder(name), _text("order") if _text("order") in ORDERS else "first"
    view = sample_views.search_view(g.loader, folder, _query(), order, _text("outcome"), _at())
    return _page("samples.html", view | {"orders": ORDERS}, is_live=folder.is_being_written)


@pages.get("/samples/<name>/<int:number>")
def sample(name: str, number: int) -> Response:
    folder = _folder(name)
    if not 1 <= number <= len(folder.manifest):
        abort(404, "The folder has no such sample.")
    view = sample_views.cards_view(g.loader, folder, [number - 1])
    return _page("sample.html", view | {"query": _query()})


@pages.get("/samples/<name>/features")
def features(name: str) -> Response:
    folder = _folder(name)
    view = sample_views.features_view(g.loader, folder, offline=False)
    return _page("features.html", view, is_live=folder.is_being_written)


def _page(template: str, view: views.View, is_live: bool = False, status: int = 200) -> Response:
    refresh = PENDING_REFRESH_MS if g.loader.deadline.was_missed else LIVE_REFRESH_MS * is_live
    shared = {"refresh": refresh, "arguments": request.args, "address": _address}
    return Response(render(template, view | shared), status, mimetype="text/html")


def _address(**changes: Any) -> str:
    """Give this page's address, with some arguments changed."""
    arguments = request.args.to_dict() | changes
    return "?" + urlencode({name: value for name, value in arguments.items() if value})


def _found(known: Mapping[str, Found], name: str) -> Found:
    return known[name] if name in known else abort(404, "It may have been removed.")


def _folder(name: str) -> SampleFolder:
    return _found(g.loader.catalog.folders(), name)


def _text(argument: str) -> str:
    return request.args.get(argument, "")


def _query() -> str:
    return _text("q").strip()


def _at() -> int:
    return request.args.get("page", 1, type=int)

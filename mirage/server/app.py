"""The routes."""

import mimetypes
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from mirage import __version__
from mirage.errors import InputError, MirageError, NotFoundError
from mirage.results.page import THUMBNAIL_SIDE
from mirage.runtime.console import printable
from mirage.server import asking, ids, overview, photos, schemas, search, tables
from mirage.server.guards import UPLOAD_PATH, Guard, Queue, failure
from mirage.server.library import Library, NotReady
from mirage.server.scope import NoMatch, Scope

MAX_WAITING = 32  # questions and searches. The model takes one at a time
_MAX_UPLOADS = 4  # each is held in memory
_DECODERS, _MAX_PICTURES = 4, 256
_SIDES = {"small": THUMBNAIL_SIDE, "large": 2048, "full": 4096}
_STATUSES = {NotReady: 503, NotFoundError: 404, InputError: 400, MirageError: 500}
# Windows takes these from its registry, where an editor may have made .js plain text, which a browser will not run.
_PAGE_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_Asked = TypeVar("_Asked", bound=schemas.Filters)
_Result = TypeVar("_Result")


def create_app(library: Library, *, token: str, host: str | None = "localhost") -> FastAPI:
    failures: dict[int | str, Any] = {status: {"model": schemas.Failure} for status in ("4XX", "5XX")}
    # FastAPI's own pages of documentation load their scripts from the network.
    app = FastAPI(title="mirage", version=__version__, docs_url=None, redoc_url=None, responses=failures)
    model, pictures = Queue(1, MAX_WAITING), Queue(_DECODERS, _MAX_PICTURES)
    uploads = Queue(1, _MAX_UPLOADS)

    def within(work: Callable[[Scope, _Asked], _Result], asked: _Asked) -> Callable[[], _Result]:
        return lambda: work(Scope.of(library, asked), asked)

    @app.get("/api/status")
    def status() -> schemas.Status:
        """Whether the model is loaded, and how far indexing has come."""
        return overview.status(library)

    @app.post("/api/retry", status_code=204)
    async def retry() -> None:
        """Load the model again, if that has failed."""
        library.start()

    @app.get("/api/progress/{name}")
    async def progress(name: str) -> schemas.Progress:
        """How far the question or table has come that was sent with this `X-Request-Id`."""
        if (work := model.named.get(name)) is None:
            raise NotFoundError("No request with this X-Request-Id is in hand. It may have been answered.")
        return schemas.Progress(begun=work.begun, **(step._asdict() if (step := work.step) else {}))

    @app.post("/api/ask")
    async def ask(request: Request, question: schemas.Question) -> schemas.Answer:
        """Answer a question, and cite the photos that the answer rests on."""
        return await model.run(request, within(asking.ask, question))

    @app.post("/api/ask.csv", **_giving("text/csv"))
    async def ask_as_csv(request: Request, question: schemas.Question) -> Response:
        """Every photo that the answer cites, with what was read from it."""
        return Response(await model.run(request, within(tables.evidence_as_csv, question)), media_type="text/csv")

    @app.post("/api/table")
    async def table(request: Request, asked: schemas.TablePage) -> schemas.Table:
        """A page of a table, with a row for each photo and a column for each phrase or question."""
        return await model.run(request, within(tables.page_of, asked))

    @app.post("/api/table.csv", **_giving("text/csv"))
    async def table_as_csv(request: Request, asked: schemas.Columns) -> Response:
        """The whole table, as `mirage table` writes it."""
        return Response(await model.run(request, within(tables.whole_as_csv, asked)), media_type="text/csv")

    @app.get("/api/search")
    async def find(request: Request, asked: Annotated[schemas.Search, Query()]) -> schemas.Photos:
        """A page of the best matches for words or an example, whatever their scores."""
        queue = pictures if asked.q is None and asked.like is None else model
        return await queue.run(request, within(search.search, asked))

    @app.post(UPLOAD_PATH, openapi_extra={"requestBody": {"required": True, "content": {"image/*": _BINARY}}})
    async def search_by_image(request: Request, page: Annotated[schemas.Page, Query()]) -> schemas.Photos:
        """The same, for the image file that is the request's body."""
        with uploads.place():
            return await model.run(request, within(partial(search.by_image, content=await request.body()), page))

    @app.get("/api/folders")
    async def folders(request: Request) -> list[str]:
        """Folders that hold photos, to filter by."""
        return list(map(printable, await pictures.run(request, partial(overview.folders, library))))

    @app.get("/api/left-out")
    async def left_out(request: Request) -> list[str]:
        """Every file that could not be read, with the reason, and whatever else the index lacks."""
        return await pictures.run(request, partial(overview.left_out, library))

    @app.get("/api/choices")
    async def choices(request: Request) -> schemas.Choices:
        """The places, keywords, people and cameras that the files name, to filter by."""
        return await pictures.run(request, partial(overview.choices, library))

    @app.get("/api/photos/{photo}")
    async def describe(request: Request, photo: schemas.Id) -> schemas.Photo:
        """A photo's path, date, place and tags."""
        return await pictures.run(request, partial(photos.describe, library, photo))

    @app.get("/api/photos/{photo}/around")
    async def around(request: Request, photo: schemas.Id) -> schemas.Around:
        """The pages or frames before and after this one in its file."""
        return await pictures.run(request, partial(photos.around, library, photo))

    @app.get("/api/photos/{photo}/image", **_giving("image/jpeg"))
    async def picture(
        request: Request, photo: schemas.Id, size: Literal["small", "large", "full"] = "small"
    ) -> Response:
        """The photo as an upright JPEG, without its metadata."""
        content = await pictures.run(request, partial(photos.picture, library, photo, _SIDES[size]))
        return Response(content, 200, _caching(photo), "image/jpeg")

    @app.get("/api/photos/{photo}/video", **_giving("video/*"))
    async def video(request: Request, photo: schemas.Id) -> Response:
        """The whole file that a frame is from, with its sound and its tags. It takes `Range`."""
        path, kind = await pictures.run(request, partial(photos.video_of, library, photo))
        return FileResponse(path, headers=_caching(photo), media_type=kind)

    for kind in (MirageError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _explain)
    for suffix, kind_of_file in _PAGE_TYPES.items():
        mimetypes.add_type(kind_of_file, suffix)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    app.add_middleware(Guard, host=host, token=token)
    return app


def _giving(kind: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {kind: _BINARY}}}}


def _caching(photo: str) -> dict[str, str]:
    return {"Cache-Control": "private, max-age=3600" if ids.is_lasting(photo) else "no-store"}


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, ClientDisconnect):
        return failure(400, "The request was dropped.")
    if isinstance(error, NoMatch):
        return failure(400, printable(error), code="no-match")
    if isinstance(error, HTTPException):
        return failure(error.status_code, error.detail)
    if isinstance(error, RequestValidationError):
        return failure(422, printable("; ".join(f"{one['loc'][-1]}: {one['msg']}" for one in error.errors())))
    return failure(next(code for kind, code in _STATUSES.items() if isinstance(error, kind)), printable(error))

"""Refuses a request that is too large before the server holds it. Gradio bounds only each uploaded file."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from captioning.core.limits import MAX_REQUEST_BYTES, MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES

_UPLOAD_BYTES = 2 * MAX_UPLOAD_BYTES + 1_000_000  # a pair, with room for the form around it
_FILE_MARK = b'; filename="'


class RequestLimits:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        is_upload = scope["path"].rstrip("/").endswith("/gradio_api/upload")
        limit = _UPLOAD_BYTES if is_upload else MAX_REQUEST_BYTES
        # Gradio answers 413 to a form's error that has these words.
        too_large = f"The request is over the maximum allowed size of {limit // 10**6} MB."
        declared = Headers(scope=scope).get("content-length", "")
        if declared.isdecimal() and int(declared) > limit:
            return await PlainTextResponse(too_large, 413)(scope, receive, send)
        size, files, tail = 0, 0, b""

        async def counted() -> Message:
            nonlocal size, files, tail
            message = await receive()
            size += len(body := message.get("body", b""))
            if size > limit:
                raise MultiPartException(too_large) if is_upload else HTTPException(413, too_large)
            if is_upload:
                if message["type"] == "http.disconnect":  # only on this error does Gradio delete a partial file
                    raise MultiPartException("The upload was broken off.")
                files += (joined := tail + body).count(_FILE_MARK)
                tail = joined[1 - len(_FILE_MARK) :]
                if files > MAX_UPLOAD_FILES:
                    raise MultiPartException(f"An upload may have {MAX_UPLOAD_FILES} files.")
            return message

        await self.app(scope, counted, send)

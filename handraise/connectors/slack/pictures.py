"""Screenshots as private Slack files, which only a card that embeds them can show."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import TypeVar

from handraise.connectors.base import DeliveryError, Ref
from handraise.connectors.card import Picture
from handraise.connectors.slack.api import NO_FILES, Api, PictureNotReady, Refused

T = TypeVar("T")

# Slack processes an upload in the background, and refuses a card that shows it too early.
READY_SECONDS = 10.0
FIRST_PAUSE = 0.5
_REMEMBERED = 256


class Pictures:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._lock = threading.Lock()
        self._uploads: OrderedDict[str, tuple[str, float]] = OrderedDict()  # digest: file id, when

    def post(self, picture: Picture | None, ref: Ref, call: Callable[[str | None], T]) -> tuple[T, Ref]:
        """Call with the file's id, or with None if it cannot be shown. Also gives what the ref keeps."""
        if picture is None:
            return call(None), {}
        try:
            file_id, uploaded_at = self._file(picture, ref)
        except DeliveryError as error:
            return call(None), {"warning": f"the screenshot is missing: {error}"}
        kept: Ref = {"file": file_id, "digest": picture.digest}
        pause = FIRST_PAUSE
        while True:
            try:
                return call(file_id), kept
            except Refused as refusal:
                if refusal.code not in NO_FILES:
                    raise
                return call(None), kept | {"warning": f"the screenshot is missing: {refusal}"}
            except PictureNotReady as error:
                left = uploaded_at + READY_SECONDS - time.monotonic()
                if left <= 0:
                    # The ref keeps the file, so the next edit of the card tries it again.
                    with self._lock:
                        self._uploads.pop(picture.digest, None)
                    return call(None), kept | {"warning": f"the screenshot is missing: {error}"}
                time.sleep(min(pause, left))
                pause *= 2

    def _file(self, picture: Picture, ref: Ref) -> tuple[str, float]:
        if ref.get("digest") == picture.digest:
            return ref["file"], -READY_SECONDS
        with self._lock:
            if known := self._uploads.get(picture.digest):
                return known
        with self._api.calling() as slack:
            place = slack.files_getUploadURLExternal(filename="screenshot.png", length=len(picture.png))
            self._api.post(place["upload_url"], picture.png, "application/octet-stream")
            slack.files_completeUploadExternal(files=[{"id": place["file_id"], "title": "Screenshot"}])
        upload = place["file_id"], time.monotonic()
        with self._lock:
            self._uploads[picture.digest] = upload
            if len(self._uploads) > _REMEMBERED:
                self._uploads.popitem(last=False)
        return upload

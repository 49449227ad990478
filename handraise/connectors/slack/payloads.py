"""The parts of Slack's callbacks that are read. Whatever lacks them is malformed."""

from typing import Annotated

from msgspec import DecodeError, Meta, Struct, field

from handraise.connectors.slack.views import InputState

# Bolt reads into a payload without checking its shape, and then raises any of these.
MISSHAPEN = (ValueError, TypeError, AttributeError, LookupError, RecursionError, DecodeError)

Id = Annotated[str, Meta(min_length=1)]


class Named(Struct):
    id: Id


class Action(Struct):
    block_id: str
    value: str


class Container(Struct):
    channel_id: str | None = None
    message_ts: str | None = None
    is_ephemeral: bool = False


class File(Struct):
    id: str | None = None


class PostedBlock(Struct):
    slack_file: File | None = None


class Posted(Struct):
    subtype: str | None = None
    thread_ts: str | None = None
    blocks: list[PostedBlock] = []


class State(Struct):
    values: dict[str, dict[str, InputState]] = {}


class View(Struct):
    id: Id
    type: str
    callback_id: str = ""
    private_metadata: str = ""
    state: State = field(default_factory=State)


class Click(Struct):
    user: Named
    trigger_id: Id
    container: Container
    actions: Annotated[list[Action], Meta(min_length=1)]
    message: Posted | None = None
    view: View | None = None
    response_url: str | None = None

    @property
    def file_id(self) -> str | None:
        """The card's screenshot. A modal must open within three seconds, which leaves no time to upload."""
        blocks = self.message.blocks if self.message else []
        return next((block.slack_file.id for block in blocks if block.slack_file), None)


class Submission(Struct):
    user: Named
    trigger_id: Id
    view: View


class Command(Struct):
    user_id: Id
    trigger_id: Id
    response_url: str
    text: str = ""


class Words(Struct):
    type: str
    user: Id
    channel: Id
    ts: Id
    text: str = ""
    channel_type: str | None = None
    thread_ts: str | None = None


class HomeVisit(Struct):
    user: Id
    tab: str

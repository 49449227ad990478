"""The Redis keys of cases and tasks. The other modules here name theirs beside the code that uses them."""

FORMAT = "handraise:format"
DEADLINES = "handraise:deadlines"  # case id -> when the clock next changes it
CLOSED = "handraise:closed"  # case id -> when it closed
EVENTS = "handraise:events"  # stream; field `event`
STOP = "handraise:stop"
WITNESS = "handraise:witness"  # the rollback marker
# Channel: a case's id, as a hint to read it again. After a space may come all that its agent would read.
# Or a shared wait's name, a space, and the requests to add to it.
CHANGED = "handraise:changed"


def case(request_id: str) -> str:
    return f"handraise:case:{request_id}"


def attachment_bytes(agent: str) -> str:
    return f"handraise:attachment-bytes:{agent}"


def attachment(request_id: str) -> str:
    """Of a case in format 2. Later ones have a file."""
    return f"handraise:attachment:{request_id}"


def checkpoint(request_id: str) -> str:
    return f"handraise:checkpoint:{request_id}"


def secret(request_id: str) -> str:
    return f"handraise:secret:{request_id}"


def timeline(request_id: str) -> str:
    return f"handraise:timeline:{request_id}"


def call(agent: str, key: str) -> str:
    """Holds the id of the request that this key made."""
    return f"handraise:key:{agent}:{key}"


def spent(agent: str, key_digest: str) -> str:
    """Holds the id of what this key made, which a restore has lost."""
    return f"handraise:spent-key:{agent}:{key_digest}"


def code(text: str) -> str:
    """Holds "id revision"."""
    return f"handraise:code:{text}"


def codes(request_id: str) -> str:
    """The set of codes that this request has had."""
    return f"handraise:codes:{request_id}"


def index(name: str) -> str:
    return f"handraise:index:{name}"


def task(agent: str, task_id: str) -> str:
    return f"handraise:task:{agent}:{task_id}"


def task_steps(agent: str, task_id: str) -> str:
    return f"handraise:steps:{agent}:{task_id}"


TASKS = "handraise:tasks"  # "agent:task" -> when it was last written
PLANS = "handraise:plans"  # plan id -> when it was proposed


def handled(event: str) -> str:
    return f"handraise:handled:{event}"

"""Where each call goes over HTTP."""

DEFAULT_URL = "http://127.0.0.1:8420"
ROUTES: dict[str, tuple[str, str]] = {
    "submit": ("POST", "/v1/requests"),
    "read": ("GET", "/v1/requests/{}"),
    "list": ("GET", "/v1/requests"),
    "cancel": ("POST", "/v1/requests/{}/cancel"),
    "claim": ("POST", "/v1/requests/{}/claim"),
    "result": ("POST", "/v1/requests/{}/result"),
    "comment": ("POST", "/v1/requests/{}/comments"),
    "screen": ("POST", "/v1/requests/{}/screen"),
    "update_task": ("POST", "/v1/tasks"),
    "read_task": ("GET", "/v1/tasks/{}"),
    "list_denied": ("POST", "/v1/denied"),
    "record_refusal": ("POST", "/v1/refusals"),
    "redeem": ("POST", "/v1/receipts/redeem"),
    "submit_plan": ("POST", "/v1/plans"),
    "read_plan": ("GET", "/v1/plans/{}"),
    "cancel_plan": ("POST", "/v1/plans/{}/cancel"),
}

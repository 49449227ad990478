"""The programs whose words are a language. Each function gives the effects beyond the program's row."""

import re
from collections.abc import Callable

from handraise.agent_runtime.hooks.effects.paths import ANY
from handraise.agent_runtime.hooks.effects.table import Usage

_UNKNOWN = frozenset({"unknown"})
_NONE: frozenset[str] = frozenset()


def _sed(usage: Usage, stdin: str | None) -> frozenset[str]:
    """Only the commands that neither run a program nor name a file."""

    def until(mark: str) -> str:
        return rf"(?:\\.|\[\^?\]?(?:\[:\w+:\]|[^\]\n{mark}])*+\]|[^\\\[\n{mark}])*+{mark}"

    address = rf"(?:\d++(?:~\d+)?|\$|/{until('/')}I?)"
    swaps = "|".join(
        rf"[sy]{mark}{until(mark)}(?:\\.|[^\\\n{mark}])*+{mark}[gipIm\d]*+"
        for mark in ("/", r"\|", r"\#", ",", "@", ":")
    )
    printing = rf"(?:{swaps}|[pdDnNPgGhHxl=]|[qQ]\d*+)(?= *(?:[;}}\n]|$))"
    adding = r"[aic](?:\\\n|[ \\])(?:\\\n|[^\n])*+"
    command = rf"(?:{address}(?:,(?:{address}|\+\d+))?)? *+!? *+(?:\{{|{printing}|{adding})"
    scripts = usage.values("pattern") or usage.operands[:1]
    is_known = all(ANY not in each and re.fullmatch(rf"(?:[\s;}}]++|{command})*+", each) for each in scripts)
    return _NONE if is_known else _UNKNOWN


def _awk(usage: Usage, stdin: str | None) -> frozenset[str]:
    script = "\n".join(usage.values("pattern") or usage.operands[:1])
    redirects = re.search(r"[>|]", script.partition("print")[2])
    return _UNKNOWN if redirects or re.search(r"system|getline|ENVIRON|ARGV|SYMTAB|[@\0]", script) else _NONE


def _jq(usage: Usage, stdin: str | None) -> frozenset[str]:
    script = " ".join(usage.values("pattern") + usage.operands)
    if re.search(r"\$ENV|(?<![.\w/-])(?:str)?env\b(?!\.(?:json|ya?ml)\b)", script):
        return frozenset({"secret"})
    return _UNKNOWN if re.search(r'\b(?:import|include) *"|\b(?:load\w*|eval|system) *\(', script) else _NONE


def _sql(usage: Usage, stdin: str | None) -> frozenset[str]:
    is_remote = "network" in usage.effects
    text = ";".join(
        [*usage.values("pattern"), *([] if is_remote else usage.operands[1:]), stdin or ""]
    ).lower()
    changes = frozenset({"publish", "shared"} if is_remote else {"write"})
    if re.search(r"\b(?:drop|truncate|delete)\b", text):
        return changes | {"destroy"}
    if not text.strip("; \n") or re.search(
        r"\0|\\[^dlx]|file|\b(?:copy|attach|load\w*|edit|system|pg_\w+\()", text
    ):
        return _UNKNOWN
    if re.search(r"\b(?:insert|update|alter|create|grant|revoke|merge|replace|into|call)\b", text):
        return changes
    reads = r"\s*(?:$|(?:select|with|show|explain|describe|\.tables|\.schema)\b|\\[dlx])(?![\s\S]*\n[.\\])"
    return _NONE if all(re.match(reads, each) for each in text.split(";")) else _UNKNOWN


def _api(usage: Usage, stdin: str | None) -> frozenset[str]:
    """`gh api`, which posts as soon as it has a field."""
    methods = {(value or "").upper() for name, value in usage.options if name in ("-X", "--method")}
    fields = [value or "" for name, value in usage.options if name in ("-f", "-F", "--field", "--raw-field")]
    if usage.has("--input") or any("=@" in each for each in fields):
        methods.add("POST")
    elif usage.operands[:1] == ["graphql"]:
        queries = [each for each in fields if each.startswith("query=")]
        methods = {"POST" if any(re.search(r"mutation|^query=\s*\0", e) for e in queries) else "GET"}
    elif fields and not methods:
        methods = {"POST"}
    if methods <= {"GET", "HEAD"}:
        return _NONE
    path = "".join(usage.operands[:1])
    is_shared = re.search(
        r"/(?:releases|merges?|protection|rulesets|secrets|dispatches|git/refs|hooks|keys)\b", path
    )
    if "DELETE" in methods:
        return frozenset({"publish", "destroy", *([] if "/comments/" in path else ["shared"])})
    return frozenset({"publish", *(["shared"] if is_shared else [])})


def _git(usage: Usage, stdin: str | None) -> frozenset[str]:
    """Most of git's settings can name a program, or another repository."""
    harmless = (
        r"(?i)(?:user|color|advice|init|commit)\.\w+=.*|core\.(?:quotepath=.*|(?:pager|editor)=(?:cat|true))"
    )
    given = [value or "" for name, value in usage.options if name[0] == "+" and name != "+C"]
    return _NONE if all(re.fullmatch(harmless, each) for each in given) else _UNKNOWN


def _printf(usage: Usage, stdin: str | None) -> frozenset[str]:
    """`%n` takes a variable's name, and runs what its subscript holds."""
    return _UNKNOWN if re.search(r"%[^a-zA-Z]*[hjlLtz]*n|\0", "".join(usage.operands[:1])) else _NONE


_PURE_MODULES = {"json", "sys", "re", "math", "collections", "itertools", "datetime", "time", "string", "csv"}


def is_pure_python(code: str) -> bool:
    """Whether it only turns its input into output, as `python -c` in a pipeline mostly does."""
    named = re.findall(r"\bfrom\s+([\w.]+)\s+import\b[^;\n]*|\bimport\b([^;\n]*)", code)
    modules = {each.strip() for pair in named for each in "".join(pair).split(",")}
    reaches = (
        r"\0|__|\b(?:open|exec|eval|compile|[gs]etattr|globals|locals|vars|modules|breakpoint|help|_\w+)\b"
    )
    return modules <= _PURE_MODULES and code.isascii() and not re.search(reaches, code)


LANGUAGES: dict[str, Callable[[Usage, str | None], frozenset[str]]] = {
    "sed": _sed,
    "awk": _awk,
    "jq": _jq,
    "sql": _sql,
    "api": _api,
    "git": _git,
    "printf": _printf,
}

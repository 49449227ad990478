"""What one command does: its program's row, the paths that it is given, and the commands that it wraps."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from handraise.agent_runtime.hooks.effects.languages import LANGUAGES, is_pure_python
from handraise.agent_runtime.hooks.effects.paths import ANY, BELOW, Folders, Use
from handraise.agent_runtime.hooks.effects.searches import Search
from handraise.agent_runtime.hooks.effects.table import Usage, rows_of, usage_of

SPLIT = ANY * 2  # the further words that an unquoted value may split into

_STEERING = (
    r"(?i)PATH|HOME|IFS|ENV|BASH\w*|SHELL\w*|ZDOTDIR|CDPATH|GLOBIGNORE|PS4|PROMPT_COMMAND|TMPDIR|(?:LD|DYLD)_\w+"
    r"|GIT_(?!AUTHOR_|COMMITTER_|TERMINAL_PROMPT|TRACE$)\w+|\w*(?:PAGER|EDITOR|ASKPASS|BROWSER|_PROXY)|VISUAL"
    r"|S?RANDOM|OPTIND|SECONDS|HISTCMD|LINENO"  # Numbers to bash, so it runs what a subscript in them holds.
    r"|LESS\w*|NODE_OPTIONS|PERL5\w+|RUBYOPT|PYTHON(?:STARTUP|HOME)|\w+_CONFIG\w*|XDG_\w+|TAR_OPTIONS|HANDRAISE_\w+"
)
_COSMETIC = r"LC_\w+|LANG|TZ|TERM|COLUMNS|(?:NO|FORCE)_COLOR|CI"
_RELEASES = r"(?i)(?:^|[\W_])(?:deploy|publish|release)(?:$|[\W_])(?!.*(?:test|check|dry|notes))"
_SHIPS = (
    r"(?i)(?:(?:tf|terraform|infra|k8s|prod)[:_-])?apply(?:[:_-]prod\w*)?|(?:(?:docker|images?)[:_-])?push"
)
_WIPES = (
    r"(?i)(?:[a-z\d]+[:_-])*(?:destroy|wipe|purge|nuke|flush|truncate"
    r"|(?:db|ecto|migrate)[.:_-]?(?:drop|reset|fresh|refresh)|(?:drop|reset)[:_-]?d(?:b|atabase))"
    r"(?:[:_-][a-z\d]+)*(?:\.(?:sh|py|js|ts))?"
)
_UNDOES_MIGRATIONS = (
    r"(?i)(?:^|[\W_])(?:db|ecto|migrat(?:e|ions?))(?:\.\w+)?"
    r"[ .:_-](?:down|downgrade|rollback|undo|revert|drop|reset)\b"
)
# Many programs print back what they are given, so only these words leave their output known.
_LEAVES_A_WORD = r"HEAD[~^\d]*|\+(?:%\w[-_:TZ]*)+|-[lcwuq]|--(?:short|verify|abbrev-ref|show-current)"
_SYSTEM = r"(?:/usr(?:/local)?|/opt/homebrew)?/s?bin"


class Word(str):
    """A word's value, which remembers how it was written."""

    written: str


class Place(NamedTuple):
    cwd: str
    stdin: str | None = None  # a here-document's text
    piped: str = ANY  # what each line from the pipe is: ANY, a harmless word, or a pattern of files


class Findings:
    """Gathers what the commands of one line do."""

    def __init__(self, folders: Folders, read_line: Callable[[str, Place], None]) -> None:
        self.folders, self._read_line = folders, read_line
        self.marks: set[str] = set()
        self.programs: list[list[str]] = []
        self.unlisted: list[list[str]] = []  # the commands that the table lacks
        self.names: dict[str, None] = {}  # for a title: each program, with its subcommand
        self.scripts: set[str] = set()
        self.written: set[str] = set()  # ANY: it downloads or unpacks files whose names it does not say

    def use(self, words: Iterable[str], place: Place, use: Use, search: Search | None = None) -> None:
        for word in words:
            if word.startswith("file:"):
                word = re.sub(r"^file:(?://[^/]*)?", "", word)
            if word not in ("", "-", SPLIT) and not re.match(r"\w+://", word):
                self.marks |= self.folders.marks(word, place.cwd, use, search)
                if use == "run":
                    self.scripts.add(os.path.normpath(os.path.join(place.cwd, word)))

    def write(self, words: Sequence[str], place: Place) -> None:
        self.use(words, place, "write")
        self.written |= {os.path.normpath(os.path.join(place.cwd, each)) for each in words}

    def give_up(self, text: str, place: Place) -> None:
        """Of text that is not understood, anything may be a path."""
        self.marks.add("unknown")
        bare = re.sub(r"""\$\{?HOME\}?|(?<![\w/])~""", self.folders.home, re.sub(r"""["']""", "", text))
        for word in list(dict.fromkeys(re.findall(r"[^\s;&|<>()`=,*?\[\0]+", bare.replace("\\", "/"))))[:500]:
            if "." in word or "/" in word:
                self.marks |= self.folders.marks(word, place.cwd, "name") & {
                    "settings",
                    "secret",
                    "sensitive",
                }

    def assign(self, name: str, value: str, *, is_passed_on: bool) -> None:
        is_off = re.search("PAGER|EDITOR", name) and value in ("", "cat", "true", ":")
        if (
            re.fullmatch(_STEERING, name)
            and not is_off
            and (is_passed_on or name.isupper() or name == "path")
        ):
            self.marks.add("unknown")
        elif is_passed_on and not (is_off or re.fullmatch(_COSMETIC, name)):
            self.marks.add("run")  # There is no telling what a program makes of it.

    def command(self, words: Sequence[str], place: Place) -> str:
        """Gives what each line of its output is, as `Place.piped` has it."""
        path, *arguments = words
        folder, name = os.path.split(path)
        if ANY in path or re.search(r"[*?]|\[.", path):
            self._list(words)
            self.give_up(" ".join(words), place)
            return ANY
        rows = rows_of(name) or rows_of(re.sub(r"(?<=[a-z])[\d.]+$", "", name))
        is_own = bool(folder) and not re.fullmatch(_SYSTEM, folder)
        if is_own or (not rows and name.endswith((".py", ".sh", ".js", ".ts"))):
            self._script(path, place)
            if not rows:
                self._list([name, *arguments])
                self._names(arguments, place)
                self._tasks([name, *arguments[:1]])
                return ANY
        if name == "find":
            return self._find(arguments, place)
        # On macOS, an empty word after `sed -i` is the backup's ending.
        usage = usage_of(rows, [each for each in arguments if each or name != "sed" or "-i" not in arguments])
        for each in usage.values("cd"):
            place = place._replace(cwd=os.path.join(place.cwd, each))
        if "wraps" in usage.traits and (gives := self._wrapped(usage, place)) is not None:
            return gives
        if (
            "shell" in usage.traits
            and usage.has("-c")
            and "".join(usage.operands[:1])
            and ANY not in usage.operands[0]
        ):
            self.marks |= usage.effects - {"run"}
            self._read_line(usage.operands[0], place)
            return ANY
        shown = self._list(
            [name, *arguments], len(usage.subcommand) if arguments[:1] == usage.subcommand[:1] else 0
        )
        asks_help = (
            arguments[-1:] in (["--help"], ["--version"]) and len(arguments) == len(usage.subcommand) + 1
        )
        if (
            rows
            and asks_help
            and "unknown" not in usage.effects
            and (usage.is_listed or not usage.subcommand)
        ):
            self.marks.add("run" if "run" in usage.effects else "read")
            return ANY
        if not usage.is_listed:
            self.unlisted.append(shown)
            self.marks |= usage.effects
            self.use(["."], place, "look")
            self._names(arguments, place)
            return ANY
        self._apply(usage, arguments, place)
        return self._output(usage, place)

    def _list(self, words: Sequence[str], depth: int = 0) -> list[str]:
        shown = [
            getattr(each, "written", each.replace(ANY, "…")) if ANY in each else str(each)
            for each in words
            if each != SPLIT
        ]
        self.names[" ".join(shown[: depth + 1])] = None
        if shown and shown not in self.programs:
            self.programs.append(shown)
        return shown

    def _script(self, path: str, place: Place) -> None:
        self.marks.add("run")
        self.use([path], place, "run")
        self._tasks([os.path.basename(path)])

    def _tasks(self, names: Sequence[str]) -> None:
        tasks = [each for each in names if len(each) <= 200 and not re.search(r"test|^-|=", each)]
        if any(re.search(_RELEASES, each) or re.fullmatch(_SHIPS, each) for each in tasks):
            self.marks |= {"publish", "shared"}
        # What follows `npm test` picks tests.
        if "test" not in names[:2] and (
            any(re.fullmatch(_WIPES, each) for each in tasks)
            or re.search(_UNDOES_MIGRATIONS, " ".join(tasks))
        ):
            self.marks.add("destroy")

    def _names(self, arguments: Iterable[str], place: Place) -> None:
        """Nobody knows which of these the program takes as a path, so each counts that could be one."""
        for word in (each.rpartition("=")[2] for each in arguments):
            top = "/".join(word.split("/")[:2])
            is_text = (
                word.startswith("/") and not os.path.lexists(top) and not self.folders.home.startswith(top)
            )
            if ("/" in word or "." in word or ANY in word) and not is_text and not re.search(r"\s", word):
                self.use([word], place, "name")

    def _wrapped(self, usage: Usage, place: Place) -> str | None:
        words = usage.operands[int(usage.traits["wraps"][-1] or 0) :]
        while words and (found := re.match(r"(\w+)=(.*)", words[0], re.DOTALL)):
            self.assign(found[1], found[2], is_passed_on=True)
            words = words[1:]
        if not words and "=" in "".join(usage.operands):
            self.marks.add("secret")  # `env` with no command lists the environment.
        if not words or "inert" in usage.traits:
            return None
        self.marks |= usage.effects
        self.use(usage.values("in"), place, "read")
        self.write(usage.values("out"), place)
        if "feeds" in usage.traits:
            piped = ANY if usage.values("in") else place.piped
            holes = [value for name, value in usage.options if name in ("-I", "-J") and value]
            # A file's name in the text of a script could be any command.
            is_script = bool(rows_of(words[0])) and "shell" in rows_of(words[0])[0].traits
            filled = [each.replace(holes[0], ANY if is_script else piped) for each in words] if holes else []
            words, place = filled or [*words, piped], Place(place.cwd)
        if "packages" in usage.traits:
            words = [re.sub(r"(?<=.)(?:@|==).*", "", words[0]), *words[1:]]
        return self.command(words, place)

    def _apply(self, usage: Usage, arguments: Sequence[str], place: Place) -> None:
        traits, effects = usage.traits, set(usage.effects)
        role = traits.get("operands", ["names" if effects & {"run", "unknown"} else "reads"])[-1]
        operands = [each for each in usage.operands if each != SPLIT]
        for language in traits.get("language", ()):
            effects |= LANGUAGES[language](usage, place.stdin)
        if "inert" not in traits:
            # A word that is not known could be any option.
            words = [*usage.operands, *(name for name, _ in usage.options)]
            could_steer = [each for each in words if each != SPLIT or effects == {"read"}]
            if any(each[:1] == ANY or (each[:1] == "-" and ANY in each) for each in could_steer):
                effects.add("unknown")
        if "literal" in traits and any(ANY in each for each in arguments):
            effects.add("unknown")
        if "git" in traits and self.folders.is_scratch(self.folders.real(place.cwd.replace(ANY, "_"))):
            effects -= {"destroy"} if "publish" not in effects else set()
        if "discards" in traits and any(
            os.path.lexists(f"{place.cwd}/{e}") for e in operands if ANY not in e + place.cwd
        ):
            effects.add("destroy")
        self.marks |= effects
        if "unknown" in effects:
            self.give_up(" ".join([*arguments, place.stdin or ""]), place)
        if role != "texts" or effects != {"read"} or "git" in traits:
            self.use(["."], place, "write" if "write" in effects and "git" in traits else "look")
        self.use(usage.values("in"), place, "read")
        (
            self.use(usage.values("out"), place, "write")
            if "run" in effects
            else self.write(usage.values("out"), place)
        )
        if "unpacks" in traits:
            self.written.add(ANY)
        if "tasks" in traits:
            self._tasks([*usage.subcommand, *operands])
        if "script" in traits:
            self._interpreted(usage, place)
        else:
            self._operands(role, usage, operands, place)

    def _operands(self, role: str, usage: Usage, operands: list[str], place: Place) -> None:
        patterns = usage.values("pattern")
        if "pattern" in usage.traits and not (patterns or usage.has("-f", "--file", "--files")):
            patterns, operands = operands[:1], operands[1:]
        search = None
        if "deep" in usage.traits:
            prints_others = usage.has("-v", "--invert-match", "-f", "--file", "--passthru", "--passthrough")
            sees_all = usage.has(
                "-u", "--unrestricted", "--no-ignore", "--no-ignore-vcs", "--no-exclude-standard"
            )
            search = Search(
                None if prints_others or not patterns else patterns,
                [
                    *usage.values("names"),
                    *(
                        f"*.{v}"
                        for n, v in usage.options
                        if n in ("-t", "--type") and v in ("go", "py", "js", "ts")
                    ),
                ],
                skips_ignored="ignores" in usage.traits and not sees_all,
                skips_hidden="hides" in usage.traits and not (sees_all or usage.has("--hidden", "-.")),
            )
            operands = operands or (
                ["."] if place.piped == ANY or "git" in usage.traits or usage.has("-r", "-R") else []
            )
        match role:
            case "reads":
                self.use(
                    operands,
                    place,
                    "read",
                    search
                    or (
                        Search(patterns)
                        if "greps" in usage.traits
                        and any(BELOW in e for e in operands)
                        and not usage.has("-v")
                        else None
                    ),
                )
            case "looks":
                self.use(operands, place, "look")
            case "names":
                given = [
                    v for n, v in usage.options if v and not any(n in each for each in usage.traits.values())
                ]
                self._names([*operands, *given], place)
            case "writes":
                self.write(operands, place)
            case "removes":
                self.use(operands, place, "remove")
            case "clears":
                self.use(operands, place, "clear")
            case "copies" | "moves" | "links":
                last = len(operands) if usage.values("out") or len(operands) < 2 else -1
                sources, targets = operands[:last], operands[last:] or usage.values("out")
                self.use(sources, place, "read", search)
                if role != "copies":
                    self.use(sources, place, "remove" if role == "moves" else "write")
                paths = {e: os.path.join(place.cwd, e).replace(ANY, "_") for e in (*sources, *targets)}
                # Whatever is in the temp folder may be removed unasked.
                if role == "moves" and any(
                    self.folders.is_temp(self.folders.real(paths[e])) for e in targets
                ):
                    self.use([each for each in sources if os.path.isdir(paths[each])], place, "clear")
                inner = [
                    f"{t}/{os.path.basename(s)}"
                    for t in targets
                    for s in sources
                    if t[-1:] in "/." or os.path.isdir(f"{place.cwd}/{t}".replace(ANY, ""))
                ]
                self.write([*targets, *inner], place)

    def _interpreted(self, usage: Usage, place: Place) -> None:
        if usage.has("-m") and "python" in usage.traits:
            module = usage.operands[0] if usage.operands else ""
            if rows_of(module):
                self.command(usage.operands, place)
            elif os.path.lexists(f"{place.cwd}/{module.partition('.')[0]}".replace(ANY, "")) or "." in module:
                self._names(usage.operands[1:], place)
            else:
                self.unlisted.append(self.programs[-1])
            return
        code = usage.values("code")
        if (
            not code
            and usage.operands[:1] not in ([], ["-"])
            and not usage.operands[0].startswith(("/dev/", "/proc/"))
            and not ("shell" in usage.traits and usage.has("-c", "-s"))
        ):
            self._script(usage.operands[0], place)
            self._names(usage.operands[1:], place)
            verb = [each for each in usage.operands[1:2] if not re.search(r"[./]", each)]
            self._tasks([os.path.basename(usage.operands[0]), *verb])
            return
        text = "\n".join(code) or place.stdin
        if not (text and "python" in usage.traits and is_pure_python(text)):
            self.give_up(" ".join([text or "", *usage.operands]), place)

    def _output(self, usage: Usage, place: Place) -> str:
        words = [*usage.operands, *(name for name, _ in usage.options if name != "+C")]
        if any(name[:2] == "--" and value is not None for name, value in usage.options):
            return ANY
        match usage.traits.get("gives", [""])[-1]:
            case "hash":
                return "HEAD"
            case "word" if all(re.fullmatch(_LEAVES_A_WORD, each) for each in words):
                return "HEAD"
            case "modules":
                return f"{self.folders.home}/go/pkg/mod"
            case "cwd":
                return place.cwd
            case "project" if len(words) == 1 and self.folders.is_inside(place.cwd):
                return self.folders.project
            case "temp" if not usage.operands or usage.has("-t"):
                return f"{self.folders.temp}/tmp.XXXXXXXX"
            case "files" if not any(re.match(r"[/~\0]|\.\.", each) for each in usage.operands):
                return f"{place.cwd}{BELOW}*"
            case "input" if len(usage.operands) <= ("pattern" in usage.traits) and not usage.has(
                "-e", "-f", "--label", "-o", "-c", "-r", "-R"
            ):
                return place.piped
        return ANY

    def _find(self, arguments: list[str], place: Place) -> str:
        self._list(["find", *arguments])
        self.marks.add("read")
        words = arguments[1:] if arguments[:1] in (["-H"], ["-P"], ["-E"]) else arguments
        count = next((n for n, each in enumerate(words) if each[:1] in "-(!"), len(words))
        roots, tests = words[:count] or ["."], words[count:]
        self.use(roots, place, "look")
        is_narrow = tests.count("-name") == 1 and not {"-o", "-or", "-not", "!", ","}.intersection(tests)
        name = "".join(tests[tests.index("-name") + 1 :][:1]) if is_narrow else "*"
        files = [f"{os.path.join(place.cwd, root)}{BELOW}{name}" for root in roots]
        rest = iter(tests)
        for word in rest:
            if word in ("-exec", "-execdir", "-ok", "-okdir"):
                inner: list[str] = []
                while (each := next(rest, ";")) != ";" and (each, inner[-1:]) != ("+", ["{}"]):
                    inner.append(each)
                for file in files if inner else ():
                    self.command(
                        [file if each == "{}" else each.replace("{}", ANY) for each in inner],
                        Place(place.cwd),
                    )
                self.marks |= {"unknown"} if word != "-exec" else set()
            elif word == "-delete":
                self.use(files, place, "clear")
            elif word.startswith(("-fprint", "-fls")):
                self.write([next(rest, ANY)], place)
            elif word in ("-L", "-follow", "-files0-from", "-f") or word[:1] == ANY:
                self.marks.add("unknown")
        return files[0] if len(files) == 1 and not {"-printf", "-exec", "-ls"}.intersection(tests) else ANY

"""Follows a shell line as bash would, through its folders, variables, loops and substitutions."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tree_sitter import Node

from handraise.agent_runtime.hooks.effects.commands import SPLIT, Findings, Place, Word
from handraise.agent_runtime.hooks.effects.paths import ANY, Folders
from handraise.agent_runtime.hooks.shell import parse, text_of

MOST_STEPS = 2000  # commands followed, each time round a loop counted
_MOST_WORDS = 64  # from one pair of braces, or for one loop
_QUOTED = str.maketrans("{},", "\1\2\3")  # keeps quoted braces from expanding
_UNQUOTED = str.maketrans("\1\2\3", "{},")
_GAP = "\4"  # where an unquoted value splits
_SECRET_NAME = r"(?i)TOKEN|SECRET|PASSW|CREDENTIAL|(?:API|ACCESS|PRIVATE)_?KEY|_KEY$|DATABASE_URL"
_SEQUENCES = {"program", "compound_statement", "do_group"}
_BRANCHES = {"if_statement", "elif_clause", "else_clause", "case_statement", "case_item", "negated_command"}
_WORDS = {"word", "number", "string", "raw_string", "concatenation", "simple_expansion", "expansion"}
_WORDS |= {"command_substitution", "extglob_pattern", "regex", "ansi_c_string", "arithmetic_expansion"}


class State(NamedTuple):
    cwds: frozenset[str]  # the shell is in one of these
    variables: dict[str, str]

    def either(self, other: "State") -> "State":
        names = self.variables.keys() | other.variables.keys()
        same = {
            n: self.variables[n] if self.variables.get(n) == other.variables.get(n) else ANY for n in names
        }
        cwds = self.cwds | other.cwds
        return State(cwds if len(cwds) <= 8 else frozenset([f"/{ANY}"]), same)

    def given(self, name: str, value: str) -> "State":
        return State(self.cwds, self.variables | {name: value})


class After(NamedTuple):
    success: State
    anyhow: State
    output: str = ANY


class _TooLong(Exception):
    pass


def follow(line: str, cwd: str, folders: Folders, *, is_bash: bool = True) -> Findings:
    walk = _Walk(folders)
    try:
        (walk.line if is_bash else walk.found.give_up)(line, Place(cwd))
    except (_TooLong, RecursionError):
        walk.found.give_up(line, Place(cwd))
    found = walk.found
    # Then its words do not show what runs.
    if found.scripts & found.written or (found.scripts and ANY in found.written):
        found.marks.add("unknown")
    return found


class _Walk:
    def __init__(self, folders: Folders) -> None:
        self.found, self._folders, self._steps = Findings(folders, self.line), folders, 0
        self._fed_otherwise: set[int] = set()  # where each command ends whose input is redirected

    def line(self, line: str, place: Place) -> None:
        root = parse(line)
        # Where the grammar and bash are known to differ.
        if root.has_error or re.search(r"[\0-\x08\x0b-\x1f\x7f]|\S\\\n\S|[$=]\\\n|(?<![\w.])\\[ \t]", line):
            self.found.give_up(line, place)
        self._visit(root, State(frozenset([place.cwd]), {}))

    def _unclear(self, node: Node, state: State) -> None:
        self.found.give_up(text_of(node), Place(min(state.cwds)))

    def _visit(self, node: Node, state: State, piped: str = ANY) -> After:
        self._steps += 1
        if self._steps > MOST_STEPS:
            raise _TooLong
        kind, parts = node.type, node.named_children
        if kind == "command":
            return self._command(node, [], state, piped)
        if kind == "redirected_statement":
            return self._redirected(node, state, piped)
        if kind == "list" and len(parts := [each for each in parts if each.type != "comment"]) == 2:
            first = self._visit(parts[0], state, piped)
            return self._joined(first, node.children[1].type, parts[1])
        if kind == "pipeline":
            for part in parts:
                after = self._visit(part, state, ANY if part.end_byte in self._fed_otherwise else piped)
                piped = after.output
            state = state.either(after.anyhow)  # zsh runs the last part in the shell itself
            return After(state, state, piped)
        if kind in _SEQUENCES or kind == "subshell":
            after = self._sequence(node.children, state, piped)
            return After(state, state, after.output) if kind == "subshell" else after
        if kind == "for_statement":
            state = self._for(node, state)
        elif kind == "while_statement":
            for _ in range(2):  # the second time with all that the first may have changed
                state = self._sequence(node.children, state, piped).anyhow.either(state)
        elif kind in _BRANCHES:
            for part in parts:
                state = state.either(self._visit(part, state).anyhow)
        elif kind in ("variable_assignment", "variable_assignments", "declaration_command"):
            state = self._declared(node, state)
        elif kind == "test_command":
            self._test(node, state)
        elif kind in _WORDS:
            self._words(node, state)
        elif kind == "unset_command" and all(each.type == "variable_name" for each in parts):
            for name in map(text_of, parts):
                self.found.assign(name, "", is_passed_on=False)
                state = state.given(name, "")
        elif kind != "comment":
            self._unclear(node, state)
            for part in parts:
                self._visit(part, state)
        return After(state, state)

    def _joined(self, first: After, operator: str, node: Node) -> After:
        second = self._visit(node, first.success if operator == "&&" else first.anyhow)
        if operator == "&&":
            return After(second.success, first.anyhow.either(second.anyhow))
        if re.match(r"(?:exit|return)\b", text_of(node)):
            return After(first.success, first.success)
        return After(first.success.either(second.success), first.anyhow.either(second.anyhow))

    def _sequence(self, nodes: Sequence[Node], state: State, piped: str = ANY) -> After:
        after, count = After(state, state), 0
        for node in nodes:
            if node.type == "&":
                after = After(state, state)
            elif node.is_named and node.type != "comment":
                state, count = after.anyhow, count + 1
                after = self._visit(node, state, piped)
        return after if count == 1 else After(after.success, after.anyhow)

    def _for(self, node: Node, state: State) -> State:
        name, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        if name is None or body is None:
            return state
        values = [word for each in node.children_by_field_name("value") for word in self._words(each, state)]
        values = [each for each in values if each != SPLIT]
        inner = state
        if not 0 < len(values) <= _MOST_WORDS:
            values = [ANY]
        # One word may stand for many, and then the body runs again with what it has changed.
        for value in values * (2 if any(re.search(r"[*?\[\0]", each) for each in values) else 1):
            self.found.assign(text_of(name), value, is_passed_on=False)
            inner = self._visit(body, inner.given(text_of(name), value)).anyhow
        return state.either(inner)

    def _declared(self, node: Node, state: State) -> State:
        keyword = node.children[0].type if node.type == "declaration_command" else ""
        parts = [node] if node.type == "variable_assignment" else node.named_children
        if keyword and not any(each.type == "variable_assignment" for each in parts):
            self.found.marks.add("secret")  # It lists the environment.
        before = state
        for part in parts:
            if part.type == "variable_assignment":
                # A keyword's words are all expanded before any is assigned.
                state = state.given(
                    *self._assignment(part, before if keyword else state, is_passed_on=keyword == "export")
                )
            else:
                self._unclear(node, state)
        return state

    def _assignment(self, node: Node, state: State, *, is_passed_on: bool) -> tuple[str, str]:
        name, given = node.children[0], node.child_by_field_name("value")
        value = self._value(given, state, quoted=True).translate(_UNQUOTED) if given else ""
        if not (text_of(name).isascii() and text_of(name).isidentifier()):
            self._unclear(node, state)
        if given and text_of(given).partition("/")[0] == "~":
            value = self._folders.home + value[1:]
        self.found.assign(text_of(name), value, is_passed_on=is_passed_on)
        return text_of(name), ANY if node.children[1].type == "+=" else value

    def _test(self, node: Node, state: State) -> None:
        """`-v` and, in double brackets, a comparison of numbers run what a subscript holds."""
        text, ahead, values = text_of(node), list(node.named_children), []
        while ahead:
            if (part := ahead.pop()).type.endswith("_expression"):
                ahead += part.named_children
            elif part.type != "test_operator":
                values += self._words(part, state)
        evaluates = text.startswith(("[[", "((")) and re.search(r"-(?:eq|ne|[lg][te])\b|^\(\(", text)
        if any("[" in each and re.search("[$`]", each) for each in values) or "-v" in values:
            self._unclear(node, state)
        is_risky = any("[" in each or ANY in each for each in values)
        if (is_risky and (evaluates or (SPLIT in values and text[1] != "["))) or re.search(
            r"\s-v\s|^\[ .*[<>]", text
        ):
            self._unclear(node, state)

    def _redirected(self, node: Node, state: State, piped: str) -> After:
        body = node.child_by_field_name("body")
        redirects = [each for each in node.named_children if each != body]
        if any("<" in text_of(each)[:2] for each in redirects):
            piped = ANY
            self._fed_otherwise.add(body.end_byte if body else 0)
        if body is not None and body.type == "command":
            after = self._command(body, redirects, state, piped)
        else:
            after = self._visit(body, state, piped) if body else After(state, state)
            # The grammar hangs the last command's redirections on its whole list.
            at = after.success if body and body.type == "list" else state
            if self._redirect(redirects, at)[0]:
                self._unclear(node, state)
            after = After(
                after.success,
                after.anyhow,
                after.output if all(text_of(e).startswith("2>") for e in redirects) else ANY,
            )
        # It also puts whatever follows a here-document's opening inside that.
        for heredoc in (each for each in redirects if each.type == "heredoc_redirect"):
            if right := heredoc.child_by_field_name("right"):
                operator = heredoc.child_by_field_name("operator")
                after = self._joined(after, operator.type if operator else "", right)
            for part in (
                each for each in heredoc.named_children if each.type == "pipeline" and each != right
            ):
                after = self._visit(part, state)
        return after

    def _redirect(self, nodes: Iterable[Node], state: State) -> tuple[list[str], str | None]:
        """Gives the command's words that stand among these, and the text of its input."""
        words: list[str] = []
        stdin = None
        for node in nodes:
            if node.type == "heredoc_redirect":
                words += self._redirect(node.children_by_field_name("redirect"), state)[0]
                words += (w for e in node.children_by_field_name("argument") for w in self._words(e, state))
                stdin = self._heredoc(node, state)
            elif node.type == "herestring_redirect":
                stdin = " ".join(self._words(node.named_children[-1], state))
            elif node.type == "file_redirect":
                if re.match(r"\d*[^\d<>&]", text_of(node)):  # The grammar takes `-x2` for a descriptor.
                    self._unclear(node, state)
                operator = next(each.type for each in node.children if not each.is_named)
                found = [self._words(each, state) for each in node.children_by_field_name("destination")]
                targets = [] if operator.endswith("-") or not found else found.pop(0)
                words += (word for each in found for word in each)
                for target in (each for each in targets if not (operator[-1] == "&" and each.isdigit())):
                    if target.startswith(("/dev/tcp", "/dev/udp")):
                        self.found.marks |= {"network", "unknown"}
                    for place in map(Place, state.cwds):
                        if ">" in operator:
                            self.found.write([target], place)
                        else:
                            self.found.use([target], place, "read")
                if "\n" in text_of(node).replace("\\\n", "") and len(found) > 0:
                    self._unclear(node, state)
            elif node.type != "comment":
                self._unclear(node, state)
        return words, stdin

    def _heredoc(self, node: Node, state: State) -> str:
        parts = {each.type: each for each in node.children}
        if (body := parts.get("heredoc_body")) is None:
            return ""
        text = text_of(body)
        if re.search(r"""['"\\]""", text_of(parts["heredoc_start"])):
            return text
        rest = text
        for part in (each for each in body.named_children if each.type != "heredoc_content"):
            text = text.replace(text_of(part), self._value(part, state, quoted=True), 1)
            rest = rest.replace(text_of(part), "", 1)
        if re.search(r"`|\$[({\[]", re.sub(r"\\.", "", rest)):
            self._unclear(node, state)
        return text

    def _command(self, node: Node, redirects: list[Node], state: State, piped: str) -> After:
        words: list[str] = []
        source, end, is_read = node.text or b"", None, bool(re.search(r"^\S+ read\b", text_of(node)))
        for part in node.children:
            gap = b" " if end is None else source[end - node.start_byte : part.start_byte - node.start_byte]
            if gap.replace(b"\\\n", b"").strip(b" \t") or not gap or (part.text or b"").startswith(b"\n"):
                self._unclear(node, state)
            end = part.end_byte
            if part.type.endswith("_redirect"):
                redirects = [*redirects, part]
            elif part.type != "variable_assignment":
                words += self._words(part, state)
            elif not (is_read and text_of(part) == "IFS="):
                self._assignment(part, state, is_passed_on=True)
        more, stdin = self._redirect(redirects, state)
        if not (words := words + more):
            return After(state, state)
        if any(each.type.endswith("_redirect") for each in node.children):
            piped = ANY
        outputs = {self.found.command(words, Place(cwd, stdin, piped)) for cwd in sorted(state.cwds)}
        while words[0] in ("builtin", "command", "time") and words[1:]:
            words = words[1:]
        if words[0] in ("cd", "pushd", "popd"):
            return self._moved(words, state)
        if words[0] in ("source", "."):
            state = State(state.cwds, dict.fromkeys(state.variables, ANY))
        if words[0] == "read":
            names = [each for each in words[1:] if each[:1] != "-"]
            for name in names or ["REPLY"]:
                self.found.assign(name, ANY, is_passed_on=False)
                state = state.given(name, piped if len(names) == 1 else ANY)
                if not re.fullmatch(r"\w*", name):
                    self._unclear(node, state)
        return After(state, state, outputs.pop() if len(outputs) == 1 else ANY)

    def _moved(self, words: list[str], state: State) -> After:
        targets = [each for each in words[1:] if each not in ("-L", "-P", "--")]
        target = targets[0] if targets else self._folders.home if words[0] == "cd" else "-"
        if target[:1] in ("-", "+") or re.search(r"[*?\[]", target):
            target = f"/{ANY}"
        cwds = frozenset(os.path.normpath(os.path.join(each, target)) for each in state.cwds)
        for each in (*cwds, *(os.path.join(cwd, target) for cwd in state.cwds)):
            self.found.use([each], Place("/"), "look")
        moved = State(cwds, state.variables)
        is_sure = all(
            ANY not in each
            and (
                self._folders.is_folder(each) or each in self.found.written or each.endswith("/tmp.XXXXXXXX")
            )
            for each in cwds
        )
        return After(moved, moved if is_sure else state.either(moved))

    def _words(self, node: Node, state: State) -> list[str]:
        written, text = text_of(node), self._value(node, state, quoted=False)
        words: list[str] = []
        for each in _expanded(text):
            if each[:1] == "~" and written[:1] in "~{":
                is_own = each.partition("/")[0] == "~"
                each = self._folders.home + each[1:] if is_own else f"/{ANY}{each}"
            parts = each.translate(_UNQUOTED).split(_GAP)
            for part in (p for p in parts if p or (len(parts) == 1 and re.search("['\"]", written))):
                words.append(word := Word(part.replace(SPLIT, ANY)))
                word.written = written
                words += [SPLIT] if SPLIT in part else []
        return words

    def _value(self, node: Node, state: State, *, quoted: bool) -> str:
        kind, text = node.type, text_of(node)
        if kind == "raw_string":
            return text[1:-1].translate(_QUOTED)
        if kind in ("string", "concatenation", "command_name"):
            return self._joined_value(node, state, quoted=quoted or kind == "string")
        if (
            kind in ("word", "number", "extglob_pattern", "regex", "variable_name", "$", "==", "=~")
            and not node.named_children
        ):
            if re.search(r"`|\$[\w({\[]|\(", re.sub(r"\\.", "", text)) and not (
                kind == "regex" and not re.search(r"`|\$.", text)
            ):
                self._unclear(node, state)
            return re.sub(r"\\(.)", lambda found: found[1].translate(_QUOTED), text.replace("\\\n", ""))
        if kind == "brace_expression":
            return "1"
        if kind == "ansi_c_string" and not re.search(r"\\[^nt]", text):
            return text[2:-1].replace("\\n", "\n").replace("\\t", "\t").translate(_QUOTED)
        value = self._expansion(node, state)
        if quoted:
            return value.translate(_QUOTED)
        return re.sub(r"[ \t\n]+", _GAP, value.translate(_QUOTED)).replace(ANY, SPLIT)

    def _joined_value(self, node: Node, state: State, *, quoted: bool) -> str:
        source, at, value = node.text or b"", 0, ""
        is_string = node.type == "string"

        def literal(data: bytes) -> str:
            text = data.decode(errors="replace")
            if re.search(r"`|\$[\w({\[]", re.sub(r"\\.", "", text)) or (text and not is_string):
                self._unclear(node, state)
            return re.sub(r'\\([$`"\\])|\\\n', r"\1", text).translate(_QUOTED)

        for part in node.children:
            if is_string and not (part.is_named and part.type != "string_content"):
                continue
            # Inside quotes, the grammar counts the spaces before an expansion as part of it.
            spaces = len(part.text or b"") - len((part.text or b"").lstrip()) if is_string else 0
            value += literal(source[max(at, is_string) : part.start_byte - node.start_byte + spaces])
            value += self._value(part, state, quoted=quoted)
            at = part.end_byte - node.start_byte
        return value + literal(source[max(at, is_string) : len(source) - is_string])

    def _expansion(self, node: Node, state: State) -> str:
        kind, text = node.type, text_of(node).strip()
        if kind in ("command_substitution", "process_substitution"):
            if text.startswith("`") and "\\" in text:
                self._unclear(node, state)
            self._redirect([each for each in node.named_children if each.type == "file_redirect"], state)
            inner = [each for each in node.children if each.type != "file_redirect"]
            output = self._sequence(inner, state).output
            return output if kind == "command_substitution" else "/dev/fd/0"
        if named := re.fullmatch(
            r"\$(\w+|[?$#!@*])|\$\{(\w+)\}|\$\{#?(\w+)(?::?[-+]|[#%/^,])[^$`(\[]*\}", text
        ):
            value = self._variable(named[1] or named[2] or named[3], state)
            return ANY if named[3] else value
        if kind == "arithmetic_expansion" and not re.search(r"[`\[]|\$\(", text[3:]):
            names = re.findall(r"[A-Za-z_]\w*", text)
            if all(state.variables.get(each, "").isdigit() for each in names):
                return "1"
        self._unclear(node, state)
        for part in node.named_children:
            self._visit(part, state)
        return ANY

    def _variable(self, name: str, state: State) -> str:
        if name in state.variables:
            return state.variables[name]
        if re.search(_SECRET_NAME, name):
            self.found.marks |= {"secret", "sensitive"}
        cwd = min(state.cwds) if len(state.cwds) == 1 else ANY
        known = {"HOME": self._folders.home, "PWD": cwd, "TMPDIR": self._folders.temp}
        return "1" if name in ("?", "$", "RANDOM") else known.get(name, ANY)


def _expanded(text: str) -> list[str]:
    """With its braces expanded."""
    ahead = [text]
    done: list[str] = []
    while ahead and len(ahead) + len(done) <= _MOST_WORDS:
        word = ahead.pop()
        if found := re.search(r"\{([^{},]*,[^{}]*)\}", word):
            ahead += (
                word[: found.start()] + each + word[found.end() :] for each in found[1].split(",")[::-1]
            )
        else:
            done.append(re.sub(r"\{[^{}]*\.\.[^{}]*\}", ANY, word))
    return [SPLIT] if ahead else done

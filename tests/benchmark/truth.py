"""Which lines are known to have come, by a transcript's own line numbers, ranges and hunk headers.

It shares no code and no method with the matcher: it parses the calls that say which lines they return.
"""

import json
import posixpath
import re
from collections import defaultdict

LISTED = re.compile(r" *(\d+)(?:→|\t|: |:$)(.*)")
FOUND = re.compile(r"(.+?)([:-])(\d+)\2(.*)")
HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
SED = re.compile(r"sed -n '?(\d+),(\d+)p'? ([\w./-]+)")
NUMBERED = re.compile(r"nl -ba ([\w./-]+)(?: \| sed -n '[\d,p; ]+')?")


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def text_of(content):
    if isinstance(content, list):
        return "\n".join(block.get("text", "") for block in content)
    return content if isinstance(content, str) else ""


def records(path):
    text, decoder, at = path.read_text(errors="replace"), json.JSONDecoder(), 0
    while (at := text.find("{", at)) >= 0:
        try:
            record, at = decoder.raw_decode(text, at)
            yield from record.get("messages", [record])
        except ValueError:
            at = text.find("\n", at) % (len(text) + 1)


def exchanges(path):
    """Yields the folder, the call's arguments and the text of all that a model received. A message has no arguments."""
    calls, folder = {}, ""
    for record in records(path):
        item = record.get("payload", {})
        folder = record.get("cwd") or item.get("cwd") or record.get("info", {}).get("path", {}).get("cwd") or folder
        if record.get("type") == "progress":
            record = record["data"].get("message")
            record = record if isinstance(record, dict) else {}
        content = record["message"].get("content", []) if isinstance(record.get("message"), dict) else []
        for block in content if isinstance(content, list) else [{"type": "text", "text": content}]:
            if block["type"] == "tool_use":
                calls[block["id"]] = {"tool": block["name"], **block["input"]}
            elif block["type"] == "tool_result":
                yield folder, calls.get(block["tool_use_id"], {}), text_of(block.get("content"))
            elif block["type"] == "text" and record["type"] == "user":
                yield folder, {}, block["text"]
        yield folder, {}, "\n".join(strings(record.get("attachment")))
        if record.get("type") == "response_item":
            if item["type"] == "function_call" and item["arguments"].startswith("{"):
                calls[item["call_id"]] = json.loads(item["arguments"])
            elif item["type"].endswith("call_output"):
                yield folder, calls.get(item["call_id"], {}), text_of(item["output"])
            elif item.get("role") != "assistant":
                yield folder, {}, text_of(item.get("content"))
        for part in record.get("parts", []):
            state = part.get("state", {})
            if part["type"] == "tool":
                yield folder, {"tool": part["tool"], **state["input"]}, state.get("output", "")
            elif part["type"] == "text" and record["info"]["role"] == "user":
                yield folder, {}, part["text"]
        if record.get("type") == "tool.execution_complete":
            yield folder, {}, record["data"].get("result", {}).get("content", "")
        elif record.get("type") in ("system.message", "user.message", "skill.invoked"):
            yield folder, {}, record["data"].get("transformedContent") or record["data"]["content"]
        for call in record.get("toolCalls", []):
            yield folder, {}, "\n".join(strings(call.get("result")))


class Truth:
    def __init__(self, session):
        self.checkout = (session / "checkout").resolve()
        self.root, self.texts = None, {}
        # For each kind of call, the files and numbers of the lines that came.
        self.came = defaultdict(set)
        # Text that may hold any file's lines, and for each file the text of its other versions.
        self.unknown, self.other_versions = [], defaultdict(list)
        for path in sorted(session.glob("*.json*")) + sorted(session.glob("*/subagents/*.jsonl")):
            for folder, call, text in exchanges(path) if "acompact" not in path.name else []:
                self.root = self.root or folder
                self.take(posixpath.join(folder, str(call.get("workdir") or "")), call, text)

    def lines(self, name):
        if name not in self.texts:
            path = self.checkout / name
            text = path.read_text(errors="replace", encoding="utf-8-sig") if path.is_file() else ""
            self.texts[name] = [line.rstrip() for line in text.removesuffix("\n").split("\n")] if text else []
        return self.texts[name]

    def name(self, folder, path):
        """A file's path from the checkout, or None if it is not below the session's folder."""
        whole = posixpath.normpath(posixpath.join(folder, path))
        is_below = whole.startswith(f"{self.root}/") and "\0" not in whole and len(path) < 250
        return whole[len(self.root) + 1 :] if is_below else None

    def accept(self, kind, name, numbered):
        """Notes lines that came together, if the checkout has them all at those numbers."""
        lines = self.lines(name)
        # A read tool may number one line more than the file has.
        numbered = [(n, text) for n, text in numbered if (n, text.strip()) != (len(lines) + 1, "")]
        if all(0 < n <= len(lines) and lines[n - 1] == text.rstrip() for n, text in numbered):
            self.came[kind].update((name, n) for n, _ in numbered)
        else:
            self.other_versions[name] += [text for _, text in numbered]

    def take(self, folder, call, text):
        command = str(call.get("cmd") or call.get("command") or "")
        if "cmd" in call:
            text = text.partition("\nOutput:\n")[2]
        is_cut = "tokens truncated" in text or len(text) > 47_000 and "cmd" in call
        lines = text.removesuffix("\n").split("\n")
        path = call.get("file_path") or call.get("filePath") if call.get("tool") in ("Read", "read") else None
        numbered, ranged = NUMBERED.fullmatch(command), SED.fullmatch(command)
        name = self.name(folder, path or numbered and numbered[1] or ranged and ranged[3] or "/")
        if name and not is_cut and ranged:
            self.accept("reads", name, list(enumerate(lines, int(ranged[1]))) if text else [])
        elif name and not is_cut:
            self.accept("reads", name, [(int(m[1]), m[2]) for m in map(LISTED.fullmatch, lines) if m])
            self.unknown += [line for line in lines if not LISTED.fullmatch(line)]
        elif re.match(r"git (diff|show)\b[^|;&]*$", command) and not is_cut:
            self.take_diff(lines)
        elif call.get("tool") == "Grep" or re.match(r"(rg|grep) [^|;&]*$", command):
            self.take_search(folder, call, lines)
        else:
            self.unknown += [command, *strings(call), *lines]

    def take_search(self, folder, call, lines):
        single = self.name(folder, str(call.get("path", "/")))
        for line in lines:
            found, bare = FOUND.fullmatch(line), re.fullmatch(r"(\d+)[:-](.*)", line)
            if bare and single and self.lines(single):
                self.accept("searches", single, [(int(bare[1]), bare[2])])
            elif found and (name := self.name(folder, found[1])) and self.lines(name):
                self.accept("searches", name, [(int(found[3]), found[4])])
            else:
                self.unknown += [line, *strings(call)]

    def take_diff(self, lines):
        name, at = None, 0
        while at < len(lines):
            line, hunk = lines[at], HUNK.match(lines[at])
            at += 1
            if line.startswith("diff --git "):
                name = line.rpartition(" b/")[2]
            elif hunk and name:
                end = next((n for n in range(at, len(lines)) if lines[n][:1] not in " +-\\"), len(lines))
                for sign, first, count in [("-", hunk[1], hunk[2]), ("+", hunk[3], hunk[4])]:
                    side = [body[1:] for body in lines[at:end] if body[:1] in (" ", sign)][: int(count or 1)]
                    # An addition to the file leaves the old side's lines apart, so only one side can be the checkout.
                    self.accept("diffs", name, list(enumerate(side, int(first))))
                at = end
            elif not line.startswith(("--- ", "+++ ")):
                self.unknown.append(line)


def is_telling(line):
    return sum(map(str.isalnum, line)) >= 12


def stretches(numbers):
    """Splits sorted line numbers where they are not consecutive."""
    found = []
    for number in numbers:
        if found and found[-1][-1] + 1 == number:
            found[-1].append(number)
        else:
            found.append([number])
    return found


def wrongly_shown(truth, unknown, name, shown, came):
    """The lines called shown whose text came only where the transcript says that it is some other line."""
    lines, wrong = truth.lines(name), []
    other = "\n".join(truth.other_versions[name])
    for stretch in stretches(sorted(shown - came)):
        telling = [lines[n - 1].strip() for n in stretch if is_telling(lines[n - 1])]
        if telling:
            is_excused = any(
                line in other or line in unknown or json.dumps(line, ensure_ascii=False)[1:-1] in unknown
                for line in telling
            )
        else:
            is_excused = bool(other) or posixpath.basename(name) in unknown
        if not is_excused:
            wrong += stretch
    return wrong

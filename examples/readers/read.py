#!/usr/bin/env python3
"""Reads a summary or a log from standard input, and prints it as JSON. Usage: read.py summary|log VOCABULARIES_JSON

Its keys and framing come from the vocabularies.json that `sidelight schema` writes. Input that is cut off is an error.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def read_summary(text: str, form: Json) -> Json:
    body = text.removesuffix(form["closing_line"] + "\n")
    if body == text:
        raise ValueError("the summary is cut off")
    found = dict(line.split("=", 1) for line in body.splitlines())
    for key, pattern in form["keys"].items():
        if not re.fullmatch(pattern, found.get(key, "\n")):
            raise ValueError(f"{key} is missing, or does not match {pattern}")
    return {key: int(found[key]) if pattern == "[0-9]+" else found[key] for key, pattern in form["keys"].items()}


def read_record(text: str, kinds: Json) -> Json:
    at, kind, rest = text.split(" ", 2)
    record: Json = {"at": at, "record": kind}
    for key in kinds.get(kind, []):
        if not rest.startswith(f"{key}="):
            raise ValueError(f"a {kind} record lacks {key}")
        record[key], end = json.JSONDecoder().raw_decode(rest, len(key) + 1)
        rest = rest[end + 1 :]
    return record


def read_log(text: str, form: Json) -> list[Json]:
    *whole, torn = text.split(form["terminator"])
    records = [read_record(record, form["kinds"]) for record in whole]
    if torn or not records or records[-1]["record"] != "end":
        raise ValueError(f"the log is cut off after {len(records)} whole records")
    return records


def main() -> None:
    kind, vocabularies = sys.argv[1:]
    form = json.loads(Path(vocabularies).read_text())[kind]
    text = sys.stdin.buffer.read().decode(errors="replace")
    try:
        print(json.dumps(read_summary(text, form) if kind == "summary" else read_log(text, form)))
    except ValueError as error:
        sys.exit(f"read.py: {error}")


if __name__ == "__main__":
    main()

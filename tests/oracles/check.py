"""Puts Sidelight's output to other people's readers. Usage: check.py FUNCTION ARGUMENT..."""

import base64
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from google.protobuf import json_format
from in_toto_attestation.v1 import statement, statement_pb2
from jsonschema import Draft202012Validator
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def schemas(folder, task, inspection):
    def check(name, text):
        schema = json.loads(Path(folder, f"{name}.schema.json").read_text())
        Draft202012Validator.check_schema(schema)
        Draft202012Validator(schema).validate(json.loads(text))
        return name

    checked = {check("inspection", Path(inspection).read_text())}
    for path in Path(task).rglob("*.json"):
        text = path.read_text()
        checked.add(check(json.loads(text).get("record", "report"), text))
    for path in Path(task).rglob("*.jsonl"):
        first, *events = path.read_bytes().splitlines()
        checked |= {check("observation", first), *(check("event", event) for event in events)}
    print(*sorted(checked))


def in_toto(path):
    parsed = json_format.Parse(Path(path).read_text(), statement_pb2.Statement())
    statement.Statement.copy_from_pb(parsed).validate()


def show(request):
    spans = request.resource_spans[0].scope_spans[0].spans
    names = {span.span_id: span.name for span in spans}
    assert len({span.trace_id for span in spans}) == 1
    for span in spans:
        assert (len(span.trace_id), len(span.span_id)) == (16, 8)
        assert 0 < span.start_time_unix_nano < span.end_time_unix_nano
        print(span.name, names.get(span.parent_span_id), span.status.code, *(event.name for event in span.events))


def otlp_file(path):
    def from_hex(keys):
        # OTLP's JSON writes ids in hex, where protobuf's has base64.
        return {k: base64.b64encode(bytes.fromhex(v)).decode() if k.endswith("Id") else v for k, v in keys.items()}

    show(json_format.ParseDict(json.loads(Path(path).read_text(), object_hook=from_hex), ExportTraceServiceRequest()))


def otlp_endpoint(status, *command):
    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            print(self.path, self.headers["Content-Type"], self.headers["X-Key"])
            show(ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(int(status))
            self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), Collector)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}/"
    os.environ["OTEL_EXPORTER_OTLP_HEADERS"] = "x-key=a%20b"
    sys.exit(subprocess.call(command, stdout=subprocess.DEVNULL))


globals()[sys.argv[1]](*sys.argv[2:])

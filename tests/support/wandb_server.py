"""As much of a Weights & Biases server, on loopback, as the real client needs to resume a run."""

import contextlib
import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = json.loads(gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body)
        if self.path.endswith("/file_stream"):
            lines = request.get("files", {}).get("wandb-history.jsonl", {}).get("content", [])
            self.server.runs[self.path.split("/")[-2]] += lines
            answer = {}
        else:
            answer = {"data": self.answer(request["query"], request.get("variables") or {})}
        content = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def answer(self, query, variables):
        name = variables.get("name")
        project = {"name": "test", "entity": {"name": "lab"}}
        if "upsertBucket" in query:
            name = name or variables["id"]
            self.server.runs.setdefault(name, [])
            return {"upsertBucket": {"bucket": {"id": name, "name": name, "project": project}}}
        if "RunResumeStatus" in query:
            history = self.server.runs.get(name)
            bucket = history and {
                **dict(id=name, name=name, config="{}", summaryMetrics="{}", eventsTail="[]"),
                **dict(historyLineCount=len(history), historyTail=json.dumps(history[-1:])),
                **dict(logLineCount=0, eventsLineCount=0, wandbConfig='{"t": 1}'),
            }
            return {"model": {**project, "bucket": bucket or None}}
        if "createRunFiles" in query:
            return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": []}}
        if "serverInfo" in query:
            return {"serverInfo": {"features": []}}
        return {"viewer": {"id": "1", "entity": "lab", "username": "lab", "flags": "{}"}}

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def wandb_server(user):
    """Points the user's client at it, and gives each run's lines of history by its id."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.runs = {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        user.env.update(WANDB_BASE_URL=f"http://127.0.0.1:{server.server_port}")
        user.env.update(WANDB_API_KEY="0" * 40, WANDB_MODE="online", WANDB_ERROR_REPORTING="false")
        try:
            yield server.runs
        finally:
            server.shutdown()

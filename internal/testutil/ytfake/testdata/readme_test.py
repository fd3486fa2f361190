"""Runs the companion's README through the real yt and yt_sync_mini, against a test double of the proxy.

.ci/yt installs those two and starts this file. The double knows only the commands that the README needs. It checks
the token, that a path exists before it is used, and that a row fits its table.
"""

import base64
import http.server
import json
import os
import pathlib
import re
import subprocess
import sys
import tempfile
import threading
import unittest
import zlib

from yt import yson

COMPANION = pathlib.Path(__file__).resolve().parents[4] / "examples/waitclick/companion"
TOKEN, DIR, OPERATION = "test-token", "//home/me/waitclick", "1-2-3e8-4"

# Each command's input, its output, and whether it changes anything. The client asks for these.
COMMANDS = {
    "get": (None, "structured", False),
    "exists": (None, "structured", False),
    "get_operation": (None, "structured", False),
    "select_rows": (None, "tabular", False),
    "create": (None, "structured", True),
    "mount_table": (None, "structured", True),
    "register_queue_consumer": (None, "structured", True),
    "start_transaction": (None, "structured", True),
    "ping_transaction": (None, "structured", True),
    "commit_transaction": (None, "structured", True),
    "abort_transaction": (None, "structured", True),
    "abort_operation": (None, "structured", True),
    "insert_rows": ("tabular", "structured", True),
    "flow_execute": ("structured", "structured", True),
}
CELL_TYPES = {"string": str, "uint64": int, "int64": int, "boolean": bool}


class Cluster:
    """Has a method for each command that does something. It takes the parameters and the body."""

    def __init__(self):
        self.nodes, self.mounted, self.consumers, self.rows = {}, set(), {}, {}
        self.dynamic_spec, self.state, self.aborted = {}, "working", []

    def node(self, path):
        return self.nodes[str(path)]

    def get(self, p, _):
        assert p["return_only_value"]
        if p["path"] == "//sys/@cluster_name":
            return "double"
        path, _, name = str(p["path"]).partition("/@")
        self.node(path)
        state = "mounted" if path in self.mounted else "unmounted"
        attributes = {"tablet_state": state, "tablet_count": 1, "tablets": [{"state": state}]}
        return attributes[name] if name else attributes

    def exists(self, p, _):
        return {"value": str(p["path"]) in self.nodes}

    def create(self, p, _):
        path = str(p["path"])
        if not p.get("recursive"):
            self.node(path.rpartition("/")[0])
        assert path not in self.nodes or p.get("ignore_existing"), "the node exists"
        self.nodes.setdefault(path, {"type": p["type"], **p.get("attributes", {})})
        return {"node_id": "1-2-3-4"}

    def mount_table(self, p, _):
        self.node(p["path"])
        self.mounted.add(str(p["path"]))

    def register_queue_consumer(self, p, _):
        assert self.node(p["queue_path"])["dynamic"] and self.node(p["consumer_path"])["type"] == "queue_consumer"
        self.consumers[str(p["queue_path"])] = p["vital"]

    def start_transaction(self, *_):
        return {"transaction_id": "1-2-3-4"}

    def insert_rows(self, p, body):
        types = {column["name"]: column["type"] for column in self.node(p["path"])["schema"]}
        assert str(p["path"]) in self.mounted and p["input_format"] == "json"
        for row in map(json.loads, body.splitlines()):
            assert all(type(cell) is CELL_TYPES[types[name]] for name, cell in row.items()), row
            self.rows.setdefault(str(p["path"]), []).append(row)

    def select_rows(self, p, _):
        self.node(re.fullmatch(r"\* from \[(.*)\]", p["query"])[1])
        return b""

    def flow_execute(self, p, body):
        assert self.node(p["pipeline_path"])["type"] == "pipeline"
        argument = yson.loads(body)
        if p["flow_command"] == "set-pipeline-dynamic-spec":
            self.dynamic_spec[argument["path"]] = argument["spec"]
        elif p["flow_command"] == "set-target-pipeline-state":
            self.state = argument["target_pipeline_state"]
        return {"pipeline_state": self.state, "version": 1}

    def get_operation(self, *_):
        return {"state": "running"}

    def abort_operation(self, p, _):
        self.aborted.append(p["operation_id"])


class Proxy(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def read_body(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers.get("Transfer-Encoding") == "chunked":
            size = int(self.rfile.readline(), 16)
            body += self.rfile.read(size + 2)[:size]
            if size == 0:
                break
        # The client says gzip and sends zlib. With this window size, zlib takes both.
        return zlib.decompress(body, 47) if self.headers.get("Content-Encoding") == "gzip" else body

    def answer(self, name, body):
        if name == "hosts":
            return json.dumps([self.headers["Host"]]).encode()
        if name == "api":
            return b'["v4"]'
        if name == "v4":
            return json.dumps([
                {"name": command, "input_type": i, "output_type": o, "is_volatile": changes, "is_heavy": False}
                for command, (i, o, changes) in COMMANDS.items()
            ]).encode()
        assert name in COMMANDS and self.headers["Authorization"] == "OAuth " + TOKEN, "unknown command or token"
        text = self.headers.get("X-YT-Parameters", "").encode() or body
        if "X-YT-Parameters0" in self.headers:
            text = base64.b64decode("".join(v for k, v in self.headers.items() if k.startswith("X-YT-Parameters")))
        is_json = "json" in self.headers.get("X-YT-Header-Format", "json")
        p = yson.json_to_yson(json.loads(text)) if is_json else yson.loads(text)
        reply = getattr(self.server.cluster, name, lambda *_: None)(p, body)
        if isinstance(reply, bytes):
            return reply
        return json.dumps(reply or {}).encode() if p.get("output_format") == "json" else yson.dumps(reply or {})

    def serve(self):
        name, status = self.path.partition("?")[0].rpartition("/")[2], 200
        try:
            reply = self.answer(name, self.read_body())
        except Exception as e:  # The client prints it, and fails.
            status, reply = 400, json.dumps({"code": 1, "message": f"the double refuses {name}: {e!r}"}).encode()
        self.send_response(status)
        if status != 200:
            self.send_header("X-YT-Error", reply.decode())
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_PUT = do_POST = serve


class Readme(unittest.TestCase):
    def test_commands(self):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy)
        cluster = server.cluster = Cluster()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        home = pathlib.Path(scratch.name)
        for name in "setup.sh", "pipeline.yson", "orders":
            (home / name).symlink_to(COMPANION / name)

        # Nothing comes from the caller's environment or home, so the client knows of no other cluster.
        env = {
            "PATH": os.path.dirname(sys.executable) + os.pathsep + os.defpath, "HOME": str(home),
            "YT_PROXY": f"127.0.0.1:{server.server_port}", "YT_TOKEN": TOKEN, "DIR": DIR, "OPERATION_ID": OPERATION,
        }
        for block in re.findall(r"```sh\n(.*?)```", (COMPANION / "README.md").read_text(), re.DOTALL):
            if re.search(r"^(yt|\./setup\.sh) ", block, re.MULTILINE):
                script = re.sub(r"^\./companion .*", "", block, flags=re.MULTILINE)  # It needs the SDK.
                done = subprocess.run(["sh", "-ec", script], cwd=home, env=env, stdin=subprocess.DEVNULL,
                                      capture_output=True, text=True, timeout=300)
                self.assertEqual(done.returncode, 0, block + done.stderr)
                self.assertNotIn("cannot import", done.stderr)
                if "setup.sh" in block:
                    self.check_spec(cluster, (home / "launch.yson").read_bytes())

        self.assertEqual({path: len(rows) for path, rows in cluster.rows.items()},
                         {DIR + "/hit_queue": 2, DIR + "/action_queue": 3})
        self.assertEqual(cluster.dynamic_spec, {"/computations/join/parameters/wait_for_actions": "30s"})
        self.assertEqual((cluster.state, cluster.aborted), ("stopped", [OPERATION]))
        self.assertEqual(list(cluster.consumers.values()), [True] * 4)

    def check_spec(self, cluster, text):
        pipeline = yson.loads(text)["path"]
        self.assertEqual(cluster.node(pipeline)["type"], "pipeline")
        self.assertLessEqual({pipeline + "/timers", pipeline + "/states"}, cluster.mounted)
        named = re.findall(r'"(?:<cluster=double>)?(//[^"]*)"', text.decode())
        self.assertEqual(set(named) - cluster.mounted, {pipeline})


if __name__ == "__main__":
    unittest.main()

"""A stand-in for GitHub on loopback, over a real git repository. It pages, validates, and fails when told to."""

import hashlib
import json
import os
import re
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "stand-in-github-token"
PAGE = 2
PERMISSIONS = {"maintainer": "write", "visitor": "read"}


class Forge:
    def __init__(self, folder):
        self.folder = folder
        self.comments, self.pulls, self.issues, self.statuses = [], {}, [], []
        self.events = []  # of force pushes
        self.ahead = 0  # seconds, as people take one for each thing that they do
        self.served = []  # (method, path, status)
        self.mischief = lambda method, path: None  # or "502", "lost" (done, then 502), "limit", "slow down", a reply
        self.comments_move_pulls = False  # on GitHub they do, and a test must then let the bot see a push first
        self.closed_until, self.too_early = 0, 0
        self.lock = threading.RLock()
        folder.mkdir()
        self.git("init", "-q", "-b", "main")
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (Handler,), {"forge": self}))
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def now(self, after=0):
        self.ahead += after
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + self.ahead))

    # What people do

    def git(self, *words):
        identity = "-c", "user.name=Test", "-c", "user.email=test@example.invalid"
        isolated = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.check_output(["git", *identity, *words], cwd=self.folder, env=isolated, text=True).strip()

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Change")
        return self.git("rev-parse", "HEAD")

    def push(self, number, title="A change", head=None, forced=False):
        """Commit the work tree to a pull request, which is opened if it is new."""
        self.git("checkout", "-q", "-B", f"pull-{number}")
        head = head or self.commit()
        with self.lock:
            self.pulls[number] = {
                "number": number,
                "title": title,
                "state": "open",
                "html_url": f"{self.url}/pull/{number}",
                "head": {"sha": head},
                "base": {"sha": self.git("rev-parse", "main"), "ref": "main"},
                "merged_at": None,
                "updated_at": self.now(after=1),
            }
            if forced:
                self.events.append({"issue": number, "event": "head_ref_force_pushed", "created_at": self.now()})
        return head

    def merge(self, number):
        self.git("checkout", "-q", "main")
        self.git("merge", "-q", "--no-ff", "-m", "Merge", f"pull-{number}")
        commit = self.git("rev-parse", "HEAD")
        with self.lock:
            self.pulls[number] |= {
                "state": "closed",
                "merged_at": self.now(),
                "updated_at": self.now(),
                "merge_commit_sha": commit,
            }
        return commit

    def comment(self, number, body, login="maintainer"):
        with self.lock:
            identity = max((comment["id"] for comment in self.comments), default=100) + 1
            links = {"issue_url": f"{self.url}/issues/{number}", "html_url": f"{self.url}/pull/{number}#{identity}"}
            times = dict.fromkeys(["created_at", "updated_at"], self.now(after=int(login != "bot")))
            if self.comments_move_pulls and number in self.pulls:
                self.pulls[number]["updated_at"] = times["updated_at"]
            self.comments.append({"id": identity, "body": body, "user": {"login": login}} | links | times)
            return self.comments[-1]

    def replies(self, containing=""):
        return [c["body"] for c in self.comments if c["user"]["login"] == "bot" and containing in c["body"]]

    def states(self, commit, context):
        return [s["state"] for s in self.statuses if (s["commit"], s["context"]) == (commit, context)]

    # What the API does

    def answer(self, method, path, query, data):
        if len(data.get("body", "")) > 65_536 or len(data.get("description", "")) > 140:
            return 422, {"message": "Validation Failed"}
        found = None
        match method, *[int(part) if part.isdigit() else part for part in path.strip("/").split("/")]:
            case "GET", "user":
                found = {"login": "bot"}
            case "GET", "issues", "comments":
                found = [comment for comment in self.comments if comment["updated_at"] >= query["since"]]
            case "GET", "issues", number, "comments":
                found = [comment for comment in self.comments if comment["issue_url"].endswith(f"/{number}")]
            case "POST", "issues", number, "comments":
                found = self.comment(number, data["body"], "bot")
            case "PATCH", "issues", "comments", identity:
                if found := next((comment for comment in self.comments if comment["id"] == identity), None):
                    found |= data | {"updated_at": self.now()}
            case "GET", "issues", number, "events":
                found = [event for event in self.events if event["issue"] == number]
            case "GET", "pulls":
                found = list(self.pulls.values())
            case "GET", "pulls", number:
                found = self.pulls.get(number)
            case "GET", "collaborators", login, "permission" if login in PERMISSIONS:
                found = {"permission": PERMISSIONS[login]}
            case "GET", "issues":
                found = self.issues
            case "POST", "issues":
                self.issues.append(
                    found := data | {"number": len(self.issues), "state": "open", "user": {"login": "bot"}}
                )
            case "PATCH", "issues", number:
                (found := self.issues[number]).update(data)
            case "GET", "commits", commit, "statuses":
                found = [status for status in reversed(self.statuses) if status["commit"] == commit]
            case "POST", "statuses", commit:
                self.statuses.append(found := data | {"commit": commit})
        if query.get("sort") == "updated":
            found = sorted(found, key=lambda item: item["updated_at"])[:: -1 if query["direction"] == "desc" else 1]
        return (404, {"message": "Not Found"}) if found is None else (201 if method == "POST" else 200, found)


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        data = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        with self.forge.lock:
            status, content, headers = self.decide(urlsplit(self.path), data)
            body = json.dumps(content).encode()
            if status == 200 and self.command == "GET":
                headers["etag"] = f'"{hashlib.sha1(body).hexdigest()}"'
                if self.headers.get("if-none-match") == headers["etag"]:
                    status, body = 304, b""
            self.forge.served.append((self.command, self.path, status))
        self.send_response(status)
        for name, value in ({"content-type": "application/json", "content-length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = respond

    def decide(self, url, data):
        forge, path, query = self.forge, re.sub("^/repos/team/kernels", "", url.path), dict(parse_qsl(url.query))
        if self.headers.get("authorization") != f"token {TOKEN}":
            return 401, {"message": "Bad credentials"}, {}
        if self.headers.get("x-github-api-version") != "2022-11-28":
            return 400, {"message": "The stand-in speaks only one version"}, {}
        if "/old-name/" in path:
            moved = {"location": forge.url + self.path.replace("/old-name/", "/kernels/")}
            return 301 if self.command == "GET" else 307, {"message": "Moved Permanently"}, moved
        forge.too_early += time.time() < forge.closed_until
        mischief = forge.mischief(self.command, path)
        if mischief == "limit":
            forge.closed_until = int(time.time()) + 1
            limits = {"x-ratelimit-limit": 5000, "x-ratelimit-remaining": 0, "x-ratelimit-reset": forge.closed_until}
            return 403, {"message": "API rate limit exceeded"}, limits
        if mischief == "slow down":
            forge.closed_until = time.time() + 1
            return 429, {"message": "You have exceeded a secondary rate limit"}, {"retry-after": 1}
        if isinstance(mischief, tuple):
            return *mischief, {}
        status, content = (502, None) if mischief == "502" else forge.answer(self.command, path, query, data)
        if mischief:
            return 502, "<h1>Bad Gateway</h1>", {"content-type": "text/html"}
        if not isinstance(content, list):
            return status, content, {}
        page = int(query.get("page", 1))
        following = f'<{forge.url}{url.path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
        return (
            status,
            content[(page - 1) * PAGE : page * PAGE],
            {"link": following} if len(content) > page * PAGE else {},
        )

    def log_message(self, *_):
        pass

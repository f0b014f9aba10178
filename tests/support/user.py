"""Someone with a home folder, a project and stint on their PATH."""

import contextlib
import json
import os
import shutil
import subprocess
import textwrap
from pathlib import Path

from . import guest
from .waiting import wait_until

PYTHON = "/usr/bin/python3"
LIVE_STATES = ("pending", "running")


class Process(subprocess.Popen):
    def __exit__(self, kind, *rest):
        """A test that has failed does not wait for its command."""
        if kind:
            self.kill()
        return super().__exit__(kind, *rest)


class User:
    """Without a cluster, commands run here. With one, as its ordinary user on its login host."""

    def __init__(self, folder, binary, cluster=None, uid=0):
        self.folder = Path(folder)
        self.cluster = cluster
        self.uid = uid
        self.home = self.folder / "home"
        # Every test also proves that spaces and accents in paths change nothing.
        self.project = self.home / "my projé"
        self.store = self.home / "stint store"
        self.bin = self.folder / "bin"
        for path in (self.project, self.bin):
            path.mkdir(parents=True)
        (self.bin / "stint").symlink_to(binary)
        report = f"log_path={self.home}/sanitizer"
        self.env = {
            "PATH": f"{self.bin}:/usr/bin:/bin",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "STINT_HOME": str(self.store),
            "STINT_LOCAL_CPUS": "4",
            "CUDA_VISIBLE_DEVICES": "",
            "ASAN_OPTIONS": report,
            "UBSAN_OPTIONS": report,
            # No scheduler's command may find a cluster that the tests did not start.
            "SLURM_CONF": str(self.folder / "no-cluster.conf"),
            "SGE_ROOT": str(self.folder / "no-cluster"),
        }
        if cluster:
            self.env.update(cluster.env)
            del self.env["CUDA_VISIBLE_DEVICES"]
        else:
            self.env["STINT_PROFILE"] = "local"
        self.own(self.home)

    def own(self, path):
        if self.uid:
            subprocess.run(["chown", "-hR", f"{self.uid}:{self.uid}", path], check=False)

    def write(self, name, text, executable=False):
        """Writes a file below the project, or at an absolute path."""
        path = self.project / name
        top = next(p for p in [*reversed(path.parents), path] if not p.exists() or p == path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        if executable:
            path.chmod(0o755)
        self.own(top)
        return path

    def configure(self, text):
        self.write("stint.yaml", text)

    def wrap(self, program, script):
        """Puts a shell script in front of a real program, which it finds as $REAL."""
        body = textwrap.dedent(script)
        self.write(self.bin / program, f"#!/bin/bash\nREAL=/usr/bin/{program}\n{body}\n", True)

    def start(self, *words, env=None, cwd=None, **options):
        """Starts any command as this user. A variable set to None is removed."""
        cwd = self.project / (cwd or "")
        prefix = self.cluster.login.enter(self.uid, cwd) if self.cluster else []
        merged = {k: v for k, v in {**self.env, **(env or {})}.items() if v is not None}
        defaults = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        words = [word if isinstance(word, bytes) else str(word) for word in words]
        return Process(
            [*prefix, *words],
            env=merged,
            cwd=cwd,
            errors="surrogateescape",
            **{**defaults, **options},
        )

    def command(self, *words, status=0, input=None, timeout=400, **options):
        """Runs a command to its end. `status` is what it must exit with, or None for anything."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        with self.start(*words, **options) as process:
            try:
                out, err = process.communicate(input, timeout=timeout * guest.PATIENCE)
            except subprocess.TimeoutExpired:
                process.kill()
                raise
        assert status in (None, process.returncode), f"{words}: {process.returncode}\n{out}{err}"
        return subprocess.CompletedProcess(words, process.returncode, out, err)

    def stint(self, *words, **options):
        return self.command("stint", *words, **options)

    def refused(self, *words, **options):
        """The message of a command that must be refused as a usage error, and record nothing."""
        before = self.json("ls", "--all")
        message = self.stint(*words, status=2, **options).stderr
        assert len(self.json("ls", "--all")) == len(before)
        return message

    def json(self, *words, **options):
        return json.loads(self.stint(words[0], "--json", *words[1:], **options).stdout)

    def submit(self, *words, **options):
        return int(self.stint("submit", *words, **options).stdout)

    def runs(self, id):
        return self.json("ls", id)

    def run(self, id):
        (only,) = self.runs(id)
        return only

    def states(self, id):
        return [run["state"] for run in self.runs(id)]

    def logs(self, id, *words):
        return self.stint("logs", id, *words).stdout

    def output(self, id, *words):
        return self.logs(id, "--stdout", *words)

    def finish(self, id):
        """Waits for the runs to end, however they do, and returns them."""
        return self.json("wait", id, status=None)

    def cancel_all(self):
        for submission in self.json("ls", "--all"):
            self.stint("cancel", submission["id"], status=None)

    def await_states(self, id, *states, timeout=200):
        try:
            wait_until(lambda: self.states(id) == list(states), f"{id} to be {states}", timeout)
        except AssertionError as failure:
            raise AssertionError(
                f"{failure}:\n{self.stint('ls', id, status=None).stdout}"
            ) from None

    def await_log(self, id, text, count=1, timeout=200):
        def is_there():
            live = set(self.states(id)) & set(LIVE_STATES)
            log = self.logs(id)
            assert live or log.count(text) >= count, f"{id} ended without {text!r}:\n{log}"
            return log.count(text) >= count

        wait_until(is_there, f"{text!r} in {id}", timeout)

    def git(self, *words, **options):
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        return self.command("git", *identity, *words, **options).stdout

    def commit(self, **options):
        for words in (["init", "-q", "-b", "main"], ["add", "-A"], ["commit", "-qm", "change"]):
            self.git(*words, **options)

    def processes(self):
        """The live processes that were started with this user's home."""
        mark = f"HOME={self.home}\0".encode()
        found = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            try:
                if mark in Path(f"/proc/{pid}/environ").read_bytes():
                    found.append(int(pid))
            except OSError:
                pass
        return found

    def delete_results(self, id):
        """Leaves the jobs' own records as all that tells how these runs have ended."""
        folder = self.store / f"submissions/0/{id}"
        (folder / "results.jsonl").unlink()
        shutil.rmtree(folder / "ends", ignore_errors=True)

    def traced_count(self):
        count = 0
        for pid in self.processes():
            with contextlib.suppress(OSError):
                count += "TracerPid:\t0\n" not in Path(f"/proc/{pid}/status").read_text()
        return count

    def signal_all(self, number):
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def sanitizer_reports(self):
        return [path.read_text() for path in self.home.glob("sanitizer*")]

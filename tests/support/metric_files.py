"""Runs that leave files of metrics in their folder."""

from pathlib import Path

HOLD = "echo up; until [ -e ~/go ]; do sleep 0.05; done"


def start(user, script, *flags):
    """A run that waits, and its folder."""
    user.configure("")
    id = user.submit(*flags, "--", "bash", "-c", script)
    user.await_log(id, "up\n")
    return Path(user.run(id)["dir"])


def left_by_a_run(user, files):
    """The report's description of a run that wrote these files."""
    source = user.home / f"files-{len(user.json('ls'))}"
    for name, content in files.items():
        user.write(source / name, content if isinstance(content, bytes) else content.encode())
    user.configure("")
    user.stint("run", "--", "cp", "-r", f"{source}/.", ".")
    return user.json("report")["runs"][0]


def stock(user, name, files):
    """Shell text that writes these files into the run's folder."""
    for path, content in files.items():
        user.write(user.home / name / path, content)
    return f"cp -r ~/{name}/. ."


def curves_of(user, id):
    (run,) = user.json("report", id)["runs"]
    return {name: curve["y"] for name, curve in run["curves"].items()}

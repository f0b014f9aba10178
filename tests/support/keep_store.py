"""Writes a store with one of everything to tests/stores/NAME, with what stint says about it.

As root, for each new format: cd tests && /usr/bin/python3 -m support.keep_store NAME
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from .cluster import UID, Cluster
from .user import User

STORES = Path(__file__).parents[1] / "stores"
# The store is made under this name, so that it holds no path of the machine that made it.
PLACE = "/srv/lab"
PROJECT = """
tasks:
  train:
    run: |
      echo "rank $RANK loss=0.$n"; echo note >&2
      echo '{"step": 1, "acc": NaN}' >>"$STINT_METRICS_FILE"
      [ $STINT_ATTEMPT = 2 ] || [ $n != 2 ] || exit 75
      [ $n != 3 ] || [ -e ~/mended ] && echo $n >model
    params: {n: 1}
    nproc_per_node: 2
    metrics: {loss: 'loss=(\\S+)'}
  test: {needs: [train], run: cat "$STINT_NEEDS_TRAIN/model"}
"""


def account_of(user):
    return {
        str(found["id"]): {"runs": user.runs(found["id"]), "logs": user.logs(found["id"])}
        for found in user.json("ls", "--all")
    }


def fill(user):
    user.configure(PROJECT)
    user.write("job.sh", "#!/bin/sh\n#SBATCH --array=2,5\necho $SLURM_ARRAY_TASK_ID\n")
    user.commit()
    for words in (
        ["test", "n=1..3", "--nodes=2"],
        ["train", "n=3", "-P", "local"],
        ["job.sh"],
        ["--trials=3", "--", "echo", b"\xff"],
        ["-P", "local", "--time=1s", "--", "sleep", "9"],
    ):
        user.finish(user.submit(*words))
    user.finish(user.submit("--commands=-", input='echo a\n{"run": "exit 4", "job_name": "b"}\n'))
    user.stint("cancel", user.submit("--sbatch=--hold", "--", "true"))
    user.write(user.home / "mended", "")
    user.stint("resume", 2, "--retries=1")
    user.finish(2)
    user.stint("gc", 3)
    user.finish(user.submit("train", "n=1,2", "--workers=2", "--tag=paper", "--note=packed"))
    user.stint("extend", 8, "n=4", "--wait")
    user.finish(user.submit("train", "n=1,5", "--skip-done", "-P", "local"))
    report = 'echo "{\\"step\\": 1, \\"loss\\": $x}" >>"$STINT_METRICS_FILE"'
    search = ["-P", "local", "--minimize=loss", "--samples=3", "x=uniform(0,1)"]
    user.finish(user.submit(*search, "--", "sh", "-c", report))


def main(name):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        folder.chmod(0o755)
        binary = shutil.copy(STORES.parents[1] / "build/stint", folder)
        with Cluster(folder / "cluster") as cluster:
            user = User(folder, binary, cluster, UID)
            for host in cluster.hosts.values():
                host.root("sh", "-ec", f"mount -t tmpfs tmpfs /srv; mkdir {PLACE}")
                host.root("mount", "--bind", user.home, PLACE)
            user.env["STINT_HOME"] = f"{PLACE}/store"
            enter = cluster.login.enter
            cluster.login.enter = lambda uid=0, cwd=None: enter(uid, f"{PLACE}/my projé")
            fill(user)
            account = json.dumps(account_of(user), indent=1)
        unneeded = shutil.ignore_patterns("programs", "cache")
        shutil.copytree(user.home / "store", STORES / name / "store", ignore=unneeded)
        (STORES / name / "account.json").write_text(account + "\n")


if __name__ == "__main__":
    main(sys.argv[1])

"""A login host and nodes with different kinds of CPU."""

import platform
import shutil

import pytest
from support.counting import assert_ended

WHICH = 'tr "\\0" "\\n" </proc/$PPID/cmdline | head -n 1'


def pass_off_nodes_as(user, cpu):
    """Only `uname` is deceived, so a copy of this binary serves as the other one."""
    fake = user.write(user.folder / "uname", f"#!/bin/sh\necho {cpu}\n", executable=True)
    for name, host in user.cluster.hosts.items():
        if name != "login":
            host.root("mount", "--bind", fake, shutil.which("uname"))


def test_nodes_of_another_cpu_say_what_they_need_and_then_run(on_cluster, binary):
    user = on_cluster
    user.configure("")
    pass_off_nodes_as(user, "riscv64")
    user.write("job.sbatch", f"#!/bin/sh\n#SBATCH -t 5\n{WHICH}\n")
    version = user.stint("--version").stdout.split()[1]
    wanted = user.store / f"binaries/stint-{version}-riscv64"

    ids = [user.submit("--", "sh", "-c", WHICH), user.submit("job.sbatch")]
    for id in ids:
        (run,) = user.finish(id)
        assert run["state"] == "failed"
        assert "has another kind of CPU, riscv64" in run["reason"] and str(wanted) in run["reason"]

    user.write(wanted, binary.read_bytes())
    for id in ids:
        user.stint("resume", id)
        assert_ended(user, id, "completed", "exit")
        assert user.output(id).endswith("/stint-riscv64\n")


@pytest.mark.aarch64
def test_an_arm_login_host_runs_jobs_on_these_nodes(on_cluster, request):
    """With the real tarball for Arm, emulated on the login host alone."""
    user = on_cluster
    (tarball,) = (request.config.rootpath / "build").glob("stint-*-linux-aarch64.tar.gz")
    shutil.unpack_archive(tarball, user.folder, filter="tar")
    (installed,) = user.folder.glob("stint-*/bin/stint")
    (user.bin / "stint").unlink()
    user.write(user.bin / "stint", f'#!/bin/sh\nexec qemu-aarch64 {installed} "$@"\n', True)
    user.configure("")

    once_more = f"{WHICH}; [ $STINT_ATTEMPT = 2 ] || exit 75"
    id = user.submit("-N", 2, "--sbatch=--no-requeue", "--", "sh", "-c", once_more)
    assert_ended(user, id, "completed", "asked", "exit")
    assert user.output(id).count(f"/stint-{platform.machine()}\n") == 4

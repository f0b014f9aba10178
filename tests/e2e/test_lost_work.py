"""Commands and accidents that could cost work: each keeps it, or says what happened."""

import csv
import io
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.tools import unavailable
from support.waiting import wait_until

HOLD = 'until [ -e "$HOME/go" ]; do sleep 0.05; done'
CHAIN = f"""
    tasks:
      make: {{run: echo input >made}}
      pass: {{needs: make, run: 'true'}}
      use: {{needs: pass, run: '{HOLD}; cat "$STINT_NEEDS_MAKE/made"'}}
"""


def go(user):
    user.write(user.home / "go", "")


def test_gc_refuses_a_run_that_a_live_one_needs(anywhere):
    user = anywhere
    user.configure(CHAIN)
    id = user.submit("use")
    user.await_states(id, "completed", "completed", "running")
    for needed in (1, 2):
        assert f"run {id}.3 needs run {id}.{needed}" in user.refused("gc", f"{id}.{needed}")
    go(user)
    user.finish(id)
    assert user.output(f"{id}.3") == "input\n"
    user.stint("gc", f"{id}.1")


def test_gc_refuses_a_run_whose_folder_a_live_command_names(user):
    user.configure("")
    user.stint("run", "n=1..10", "--", "sh", "-c", "echo $n >model")
    reader = user.submit("--", "sh", "-c", f'{HOLD}; cat "$0/model"', user.run("1.10")["dir"])
    assert "submission 2 reads the folder of run 1.10" in user.refused("gc", 1)
    user.stint("gc", "1.1")
    go(user)
    user.finish(reader)
    assert user.output(reader) == "10\n"
    user.stint("gc", 1)


@pytest.mark.parametrize("maker, reader", [(1, 2), (2, 1)])
def test_gc_refuses_a_run_whose_folder_only_an_extension_names(user, maker, reader):
    user.configure("")
    script = f'[ "$from" = none ] || {{ {HOLD}; cat "$from/model"; }}'
    commands = {maker: "echo made >model", reader: script}
    for id in (1, 2):
        user.stint("run", "from=none", "--", "sh", "-c", commands[id])
    user.stint("extend", reader, f"from={user.run(maker)['dir']}")
    assert f"submission {reader} reads the folder of run {maker}.1" in user.refused("gc", maker)
    go(user)
    user.finish(reader)
    assert user.output(f"{reader}.2") == "made\n"


@pytest.mark.parametrize(
    "line", ["```", "```bash", "~~~", "---", "// first try", "//old", "/* x */", "-- x"]
)
def test_a_job_list_refuses_lines_that_are_no_commands(user, line):
    user.write("jobs", f"//bin/true\n\n  {line}\ntrue\n")
    assert "jobs:3:1: this line" in user.refused("submit", "--commands", "jobs")


def test_a_null_name_is_the_default_name(anywhere):
    user = anywhere
    user.configure("tasks: {train: {run: printenv STINT_NAME, job_name: null}}")
    user.write("jobs", '{"run": "printenv STINT_NAME", "job_name": null}\n')
    for words, name in ((["--commands", "jobs"], "commands"), (["train"], "train")):
        (run,) = user.finish(user.submit(*words))
        assert (run["name"], user.output(run["id"])) == (name, f"{name}\n")


def test_a_report_masks_secrets_wherever_the_run_repeats_them(user):
    words = (
        "--token s3cret1 --api-key=s3cret2 db.password=s3cret3 --eos-token kept1 --max-tokens 4096"
    )
    more = [
        "--secret",
        "s3cret4 and its tail",
        "https://me:s3cret5@localhost/x",
        "Authorization: Bearer s3cret6",
    ]
    settings = ["hf_token=s3cret7", "lr=kept2", "-e", "WANDB_API_KEY=s3cret8"]
    script = 'echo "$@" $hf_token $WANDB_API_KEY; false'
    user.stint("run", *settings, "--", "sh", "-c", script, "-", *words.split(), *more, status=1)
    user.stint("report", 1, "-o", "page.html")
    page = (user.project / "page.html").read_text()
    assert "s3cret" not in page and "and its tail" not in page
    assert (
        "--token *** --api-key=***" in page
        and "kept1 --max-tokens 4096" in page
        and "kept2" in page
    )
    assert "--token s3cret1" in user.run(1)["command"]


def test_csv_is_plain_text_in_a_file_too(user):
    user.stint("run", "text=a\x1b[31m\x07\x9bé", "--", "true")
    (row,) = csv.DictReader(io.StringIO(user.stint("ls", 1, "--csv").stdout))
    assert row["text"] == r"a\x1b[31m\x07\x9bé"


def test_resume_refuses_a_run_whose_input_was_freed(user):
    user.configure(CHAIN.replace("'true'", "'false'"))
    user.finish(user.submit("use"))
    user.stint("gc", "1.1")
    assert "run 1.2 needs run 1.1, whose files are gone" in user.refused("resume", 1)


COUNT = "n=$(cat step 2>/dev/null || true); echo $((n + 1)) | tee step; [ $n ]"


def test_a_moved_store_carries_on(anywhere):
    user = anywhere
    user.configure(f"""
        tasks:
          make: {{run: echo made >file}}
          use: {{needs: make, run: 'cat "$STINT_NEEDS_MAKE/file"; {COUNT}'}}
        """)
    user.finish(user.submit("make"))
    id = user.submit("use", "--from", 1)
    assert user.finish(id)[1]["state"] == "failed"
    user.env["STINT_HOME"] = str(user.store.rename(user.home / "moved"))
    assert "warning" not in user.stint("resume", id, "--wait").stderr
    assert user.output(f"{id}.2") == "made\n1\nmade\n2\n" and not user.store.exists()


def test_resume_says_when_a_run_must_start_without_its_files(user):
    user.configure("defaults: {runs_dir: ~/scratch}")
    user.stint("run", "n=1,2", "--", "false", status=1)
    (user.home / "scratch").rename(user.home / "elsewhere")
    assert "runs 1.1-2 must start with an empty folder" in user.stint("resume", 1).stderr


@pytest.mark.parametrize("deleted", [".", ".."], ids=["the run's", "the submission's"])
def test_a_folder_that_is_deleted_under_a_live_run_is_the_reason(anywhere, deleted):
    user = anywhere
    user.configure("")
    id = user.submit("--", "sh", "-c", f"echo started; {HOLD}; echo >result")
    user.await_log(id, "started")
    shutil.rmtree(Path(user.run(id)["dir"], deleted).resolve())
    if deleted == "..":
        assert "was deleted" in user.run(id)["reason"]
    go(user)
    (run,) = user.finish(id)
    assert (run["state"], len(run["attempts"])) == ("failed", 1)
    assert "its folder was deleted while it ran" in run["reason"]


@pytest.fixture
def small_disk(folder):
    if os.geteuid() != 0:
        unavailable("mounting a small disk needs root")
    disk = folder / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=60m", "small", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    subprocess.run(["cp", "/dev/zero", disk / "hog"], stderr=subprocess.DEVNULL)


@pytest.mark.parametrize("clears", [True, False], ids=["for a while", "to the end"])
def test_output_that_a_full_disk_lost_is_marked(small_disk, user, clears):
    rest = 'until [ -e "$HOME/room" ]; do sleep 0.05; done; echo after' if clears else ""
    script = f'echo before; {HOLD}; seq 99999; : >"$HOME/printed"; {rest}'
    user.submit("--runs-dir", small_disk, "--", "sh", "-c", script)
    user.await_log(1, "before")
    fill(small_disk)
    go(user)
    wait_until((user.home / "printed").exists, "the output")
    if clears:
        (small_disk / "hog").unlink()
        (user.home / "room").touch()
    gap = "stint: output is missing here: No space left on device\n"
    user.await_log(1, gap)
    (small_disk / "hog").unlink(missing_ok=True)
    assert user.finish(1)[0]["state"] == "completed"
    before, after = user.logs(1).split(gap)
    assert "before\n1\n2\n" in before and ("after\n" in after) == clears


def test_cancel_works_on_a_full_disk(small_disk, anywhere):
    user = anywhere
    user.env["STINT_HOME"] = str(small_disk / "store")
    id = user.submit(
        "--max-parallel",
        1,
        "n=1..3",
        "--",
        "sh",
        "-c",
        'echo started $n | tee -a "$HOME/starts"; sleep 999',
    )
    user.await_log(f"{id}.1", "started")
    fill(small_disk)
    assert f"run {id}.2: cancelled" in user.stint("cancel", f"{id}.2").stderr
    user.stint("cancel", id)
    assert user.states(id) == ["cancelled"] * 3
    wait_until(lambda: user.cluster or not user.processes(), "the queue to end")
    assert (user.home / "starts").read_text() == "started 1\n"
    (small_disk / "hog").unlink()
    user.stint("resume", f"{id}.2")
    user.await_log(f"{id}.2", "started")


def test_cancel_and_resume_say_what_they_did(anywhere):
    user = anywhere
    id = user.submit("--max-parallel", 1, "n=1..4", "--", "sh", "-c", HOLD)
    assert user.stint("cancel", f"{id}.3").stderr == f"stint: run {id}.3: cancelled\n"
    assert user.stint("cancel", f"{id}.3-4").stderr == f"stint: runs {id}.3-4: 2 cancelled\n"
    assert f"were not applied to run {id}.2" in user.stint("resume", f"{id}.2", "-t", "2m").stderr
    assert "cancelled" not in user.stint("resume", f"{id}.4").stderr
    said = user.stint("resume", id).stderr
    assert f"run {id}.3, which had been cancelled" in said and "not applied" not in said

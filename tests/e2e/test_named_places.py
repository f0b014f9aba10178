"""What is named by the user: `dir`, `output`, `error`, and {param} in `job_name` and `runs_dir`."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.counting import assert_ended
from support.waiting import wait_until

WAITS = "echo up; until [ -e ~/go ]; do sleep 0.1; done"


@pytest.fixture
def models(user):
    user.write("train.sh", "echo first; echo x >>state")
    user.write(".gitignore", "models\n")
    user.configure(
        "tasks: {train: {run: '. ./train.sh', params: {model: a}, dir: 'models/{model}'}}"
    )
    user.commit()
    return user


def test_a_run_works_in_its_named_folder_and_leaves_only_what_it_made(anywhere):
    user = anywhere
    user.configure(
        """
        defaults: {dir: 'models/{name}', params: {size: s}}
        tasks:
          train: {run: 'echo $size >made', job_name: 'train-{size}'}
          score: {run: 'cat "$STINT_NEEDS_TRAIN/made"', needs: [train], job_name: 'score-{size}'}
        """
    )
    runs = user.finish(user.submit("score", "size=s,m"))
    names = ["train-s", "train-m", "score-s", "score-m"]
    assert [(run["name"], run["dir"]) for run in runs] == [
        (name, f"{user.project}/models/{name}") for name in names
    ]
    assert [user.output(run["id"]) for run in runs[2:]] == ["s\n", "m\n"]
    if user.cluster:
        assert sorted(user.command("squeue", "-ht", "all", "-o%j").stdout.split()) == sorted(names)
    user.stint("gc", "1.2")
    user.stint("gc", 1)
    assert sorted(os.listdir(user.project / "models/train-m")) == [".stint-run", "made"]


def test_two_live_runs_never_share_a_folder(models):
    user = models
    user.write("train.sh", WAITS)
    assert "runs 1 and 2 would share" in user.refused("submit", "train", "model=a,b", "--dir=one")
    racers = [user.start("stint", "submit", "train") for _ in range(6)]
    outputs = [racer.communicate() for racer in racers]
    (id,) = [int(out) for out, _ in outputs if out]
    assert f"is the folder of run {id}.1" in user.refused("submit", "train", "model=b,a")
    elsewhere = {"STINT_HOME": str(user.home / "other store")}
    assert "of the store" in user.stint("submit", "train", env=elsewhere, status=2).stderr
    assert "is the folder of run" in user.refused("rerun", id)

    user.stint("cancel", id)
    later = user.submit("train", "model=b,a")
    assert f"is the folder of run {later}.2" in user.refused("resume", id)
    user.write(user.home / "go", "")
    user.stint("wait", later)
    user.stint("wait", user.stint("rerun", id).stdout.strip())


def test_a_later_run_finds_what_was_left_but_runs_its_own_code(models):
    user = models
    user.write("train.sh", "echo first; echo x >>state; echo changed >>train.sh; false")
    user.stint("run", "train", status=1)
    user.write("train.sh", "cat state; git log -1 --format=%s; ls models")
    user.git("commit", "-qam", "second")
    done = user.stint("run", "train")
    assert done.stdout == "x\nsecond\n" and "was the folder of run 1.1" in done.stderr
    assert "warning" not in done.stderr
    assert "changed" in (user.project / "models/a/train.sh.before-2.1-1").read_text()
    assert "holds the files of run 2.1" in user.refused("resume", 1)
    assert user.stint("rerun", 1, "--wait", status=1).stdout == "first\n"


def test_a_runs_files_are_not_handed_out_once_another_has_its_folder(user):
    user.configure("""
        tasks:
          train: {run: 'echo $STINT_RUN_ID >model; echo loss=1', dir: models/a, params: {lr: 1}}
          score: {run: 'cat "$STINT_NEEDS_TRAIN/model"; : $k', needs: train, params: {k: 1}}
        """)
    user.stint("run", "score")
    user.stint("rerun", 1, "--from=1", "--wait")
    assert "runs 1 and 3 would share" in user.refused("extend", 1, "lr=2")
    assert user.stint("path", "2.1").stdout == f"{user.project}/models/a\n"
    last = user.finish(user.submit("train"))[0]["id"]
    for words in (
        ["path", "1.1"],
        ["path", "2.1"],
        ["path", "1.1", "--best=id"],
        ["fetch", "1.1", "--to=../got"],
        ["rerun", 1, "--continue"],
        ["extend", 1, "k=2"],
        ["extend", 2, "k=2"],
    ):
        assert f"holds the files of run {last}" in user.refused(*words)
    assert user.stint("path", "1.1", "--id").stdout == "1.1\n"
    assert user.run("1.1")["dir"] is None and user.run(last)["dir"].endswith("models/a")
    assert "models/a" not in user.stint("ls", "1.1", "--csv").stdout
    user.stint("fetch", last, "--to=../got")


def test_a_folder_stays_its_runs_while_a_dependant_reads_it(user):
    user.configure(f"""
        tasks:
          train: {{run: 'true', dir: models/a}}
          middle: {{run: 'true', needs: train}}
          score: {{run: '{WAITS}', needs: middle}}
        """)
    id = user.submit("score")
    wait_until(lambda: user.runs(id)[2]["state"] == "running", "the last stage")
    assert "is needed by run 1.3" in user.refused("submit", "train")
    user.write(user.home / "go", "")
    user.finish(id)


def held_rerun(user, *words):
    """A rerun that was accepted, and has not started."""
    user.env["STINT_LOCAL_CPUS"] = "2"
    blocker = user.submit("--cpus-per-task=2", "--", "sh", "-c", WAITS)
    wait_until(lambda: user.run(blocker)["state"] == "running", "the run in its way")
    id = user.stint("rerun", *words, "--cpus-per-task=1").stdout.strip()
    user.stint("hold", id)
    user.stint("cancel", blocker)
    return id


@pytest.mark.parametrize(
    "task, words", [("train", ["--continue", "--dir=models/b"]), ("score", ["--from=1"])]
)
def test_a_waiting_run_does_not_start_on_a_folder_that_has_changed_hands(user, task, words):
    user.configure("""
        tasks:
          train: {run: 'true', dir: models/a}
          score: {run: 'true', needs: train}
        """)
    user.stint("run", task)
    id = held_rerun(user, 1, *words)
    user.stint("run", "train")
    user.stint("release", id)
    waiter = user.finish(id)[-1]
    assert waiter["state"] == "failed" and "holds the files of run 4.1" in waiter["reason"]


def test_a_run_that_is_being_resumed_gives_a_whole_checkpoint_or_none(user):
    user.configure("")
    user.write(
        "train.sh",
        f"""
        case $STINT_RUN_ID.$STINT_ATTEMPT in
        1.1.1) echo old >model; exit 1;;
        1.1.2) printf ne >model; {WAITS}; echo w >>model;;
        *) cat model;;
        esac
        """,
    )
    user.stint("run", "--", "sh", "train.sh", status=1)
    id = held_rerun(user, 1, "--continue")
    user.stint("resume", 1)
    wait_until(lambda: "up" in user.output(1), "half a checkpoint")
    user.stint("release", id)
    assert "it has been resumed" in user.finish(id)[0]["reason"]
    user.write(user.home / "go", "")
    user.finish(1)
    user.stint("resume", id, "--wait")
    assert user.output(id) == "new\n"


@pytest.mark.parametrize("flags", [[], ["--share-code"]], ids=str)
def test_the_clean_up_of_an_existing_folder_takes_only_what_stint_put_there(user, flags):
    user.configure("")
    user.write(".gitignore", "stash/\n")
    for name in ("same", "locked", "ancient", "pkg/a", "bare/b", "stash/c", "other"):
        user.write(name, "text")
    for name in ("same", "locked", "ancient", "pkg/a", "pkg/__pycache__/a.pyc", "stash/c"):
        user.write(f"../mine/{name}", "text")
    mine = user.home / "mine"
    user.command("mkdir", mine / "bare")
    (mine / "locked").chmod(0o444)
    os.utime(mine / "ancient", (0, 0))
    before = sorted(mine.rglob("*"))
    for _ in range(2):
        user.stint("run", *flags, "--dir=../mine", "--", "cat", "same", "bare/b", "other")
        assert sorted(path for path in mine.rglob("*") if ".stint-run" not in path.parts) == before


def test_work_counts_as_done_only_while_its_folder_is_still_its_own(models):
    models.stint("run", "train")
    assert "1 of 1 run is done" in models.stint("run", "train", "--skip-done").stderr
    models.stint("run", "--dir=models/a", "--", "sh", "-c", "echo other >state")
    assert "0 of 1 run is done" in models.stint("run", "train", "--skip-done").stderr


def test_a_snapshot_leaves_other_runs_folders_out_unless_they_are_named(models):
    user = models
    user.stint("run", "train")
    user.write(".gitignore", "")
    assert user.stint("run", "--", "find", "models").stdout == "models\n"
    assert user.stint("run", "--", "cat", "models/a/state").stdout == "x\n"


@pytest.mark.parametrize(
    "words, complaint",
    [
        (["--dir=."], "holds a project"),
        (["--dir=.."], "holds a project"),
        (["--dir=src"], "src/net.py is part of the project's code"),
        (["--dir=train.sh"], "is not a folder"),
        (["--dir=models/{modle}"], "{modle} names no parameter"),
        (["model=.."], "leads out of"),
        (["model="], "is empty"),
        (["-o", "train.sh/log"], "the folder of its --output"),
    ],
)
def test_a_place_that_would_do_harm_is_refused(models, words, complaint):
    models.write("src/net.py", "")
    assert complaint in models.refused("submit", "train", *words)
    assert not list(models.project.glob("**/.stint-run"))


def test_output_has_every_ranks_lines_and_every_attempt(anywhere):
    user = anywhere
    job = "1" if user.cluster else "1.1"
    user.write(f"logs/t-{job}-5%j.out", "from before\n")
    script = """
        printf "a$RANK "; sleep 0.1; echo b$RANK; echo e$RANK >&2
        [ $STINT_ATTEMPT = 2 ] && exit
        touch ~/$RANK; until [ -e ~/0 -a -e ~/1 ]; do sleep 0.1; done; exit 1
    """
    places = ["-o", "logs/%x-%j-{n}.out", "--error=$HOME/%x/%3r.err"]
    id = user.submit("-N2", "-Jt", "n=5%j", "--retries=1", *places, "--", "sh", "-c", script)
    assert_ended(user, id, "completed", "exit", "exit")
    lines = (user.project / f"logs/t-{job}-5%j.out").read_text().splitlines()
    assert sorted(lines) == ["a0 b0", "a0 b0", "a1 b1", "a1 b1"]
    for attempt in ("000", "001"):
        assert sorted((user.home / f"t/{attempt}.err").read_text().split()) == ["e0", "e1"]


def test_output_grows_while_the_run_does_and_runs_may_share_it(user):
    id = user.submit("n=1,2", "-o", "all.log", "--", "sh", "-c", WAITS + "; echo $n >&2")
    log = user.project / "all.log"
    wait_until(lambda: log.exists() and log.read_text() == "up\nup\n", "the first lines")
    user.write(user.home / "go", "")
    user.finish(id)
    assert sorted(log.read_text().split()) == ["1", "2", "up", "up"]


def test_an_output_that_cannot_be_written_costs_no_run(user):
    done = user.stint("run", "-o", "/dev/full", "--", "echo", "kept")
    assert done.stdout == "kept\n" and "lacks the end of this log" in user.stint("show").stdout


def test_a_flag_beats_a_scripts_own_output_and_that_beats_the_defaults(user):
    user.configure("defaults: {output: usual.log}")
    user.write("job.sh", "#!/bin/sh\n#SBATCH -o own.log\necho $1\n")
    user.stint("run", "job.sh", "one")
    user.stint("run", "n=2", "-o", "{n}.log", "job.sh", "two")
    assert {log.name: log.read_text() for log in user.project.glob("*.log")} == {
        "own.log": "one\n",
        "2.log": "two\n",
    }


@settings(max_examples=6)
@given(st.lists(st.text("ab{}%$ é-", min_size=1, max_size=4), min_size=2, max_size=2, unique=True))
def test_a_value_in_a_name_is_never_read_again(user, values):
    jobs = [f'{{"run": "echo hi", "params": {{"a": "{value}", "b": "no"}}}}' for value in values]
    names = ["-J", "j{a}", "--dir=d/{id}-{a}", "-o", "o/{id}-{a}"]
    id = user.submit("--commands", "-", *names, input="\n".join(jobs))
    for run in user.finish(id):
        value = run["params"]["a"]
        assert (run["name"], run["dir"]) == (f"j{value}", f"{user.project}/d/{run['id']}-{value}")
        assert (user.project / f"o/{run['id']}-{value}").read_text() == "hi\n"


def test_runs_dir_and_the_name_take_parameters(user):
    words = ["--runs-dir=$HOME/{team}/{lr}", "-J", "{team}-{lr}", "team=t", "--", "touch", "{lr}"]
    user.configure("")
    one = user.finish(user.submit("lr=1", *words))
    both = user.finish(user.submit("lr=2,3", *words))
    for run, lr in zip(one + both, "123"):
        assert run["name"] == f"t-{lr}" and run["dir"].startswith(f"{user.home}/t/{lr}/")
        assert os.listdir(run["dir"]) == [lr]
    assert {row["id"]: row["name"] for row in user.json("ls", "--all")} == {1: "t-1", 2: "t-{lr}"}
    user.stint("gc", 2)
    assert not os.path.exists(both[0]["dir"]) and os.path.exists(one[0]["dir"])


def test_a_searchs_runs_are_named_after_what_they_draw(user):
    user.configure("")
    search = ["--samples=2", "lr=uniform(0,1)", "-J", "j{lr}", "--", "touch", "made"]
    assert "use {id}" in user.refused("submit", "--dir={lr}", *search)
    id = user.submit("--runs-dir=$HOME/by/{lr}", *search)
    for run in user.finish(id):
        lr = run["params"]["lr"]
        assert run["name"] == f"j{lr}" and run["dir"].startswith(f"{user.home}/by/{lr}/")
        assert os.listdir(run["dir"]) == ["made"]


def test_edits_can_be_laid_on_another_branch(user):
    user.configure("")
    lines = "".join(f"{n}\n" for n in range(9))
    for name in ("merged", "plain", "gone", "clash"):
        user.write(name, lines)
    user.commit()
    user.git("switch", "-qc", "other")
    for name in ("merged", "clash"):
        user.write(name, lines.replace("0", "theirs"))
    user.commit()
    user.git("switch", "-q", "main")
    user.write("merged", lines.replace("8", "mine"))
    user.write("plain", "mine\n")
    user.write("sub/new", "new\n")
    (user.project / "gone").unlink()
    before = sorted((path, path.stat().st_mtime) for path in user.project.glob(".git/**/*"))

    script = "cat merged plain sub/new | xargs; git branch --show-current; git status -s"
    words = ["--ref=other", "--with-edits", "--", "sh", "-c", script]
    assert user.stint("run", *words).stdout.splitlines() == [
        "theirs 1 2 3 4 5 6 7 mine mine new",
        "other",
        *[" D gone", " M merged", " M plain", "?? sub/"],
    ]
    assert "on other with edits" in user.logs(1)
    assert before == sorted((path, path.stat().st_mtime) for path in user.project.glob(".git/**/*"))
    user.write("clash", lines.replace("0", "mine"))
    assert "your edits to clash conflict with other" in user.refused("run", *words)
    assert "needs a ref" in user.refused("run", *words[1:])


def test_a_python_file_runs_in_the_projects_environment(user):
    user.command("python3", "-m", "venv", "--without-pip", ".venv")
    user.configure("defaults: {venv: .venv}")
    user.write("tools/where.py", "import sys; print(sys.prefix, sys.argv[1:])")
    shown = user.stint("run", "-t", "5", "tools/where.py", "--lr", "a=b").stdout
    assert shown == f"{user.project}/.venv ['--lr', 'a=b']\n"


def test_in_a_worker_each_run_has_its_folder_its_output_and_its_teardown(on_cluster):
    user = on_cluster
    user.configure("")
    places = ["--dir=models/{n}", "-o", "logs/%j-{n}.out", "--teardown=cat made"]
    id = user.submit("--workers=1", "n=a,b", *places, "--", "sh", "-c", "echo $n | tee made")
    for run, n in zip(user.finish(id), "ab"):
        assert (user.project / f"logs/{run['id']}-{n}.out").read_text() == f"{n}\n" * 2
        assert sorted(os.listdir(user.project / "models" / n)) == [".stint-run", "made"]

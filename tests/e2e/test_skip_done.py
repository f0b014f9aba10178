"""Taking over completed runs, and continuing from their files."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.waiting import wait_until

TASKS = """
tasks:
  train:
    run: |
      echo "train $lr" >>~/started
      [ ! -e ~/break-$lr ] || exit 3
      echo "loss=$lr"
      echo $RANDOM$RANDOM >model
    params: {lr: [0.1, 0.01]}
    metrics: {loss: 'loss=(\\S+)'}
    time: 1h
  eval:
    needs: [train]
    run: echo eval >>~/started; cat "$STINT_NEEDS_TRAIN/model" "$STINT_NEEDS_TRAIN/code"
  table:
    gather: [eval]
    run: echo table >>~/started; wc -l <"$STINT_NEEDS_EVAL"
"""


def prepare(user):
    user.configure(TASKS)
    user.write("code", "frozen\n")
    return user


def work(user):
    """What has been started since the last call."""
    path = user.home / "started"
    lines = path.read_text().splitlines() if path.exists() else []
    path.unlink(missing_ok=True)
    return sorted(lines)


def why(user, *words, **options):
    runs = user.json("submit", "--skip-done", "--dry-run", *words, **options)
    return [run["not_done"] for run in runs]


def test_completed_runs_are_taken_over_with_their_folders_and_metrics(anywhere):
    user = prepare(anywhere)
    user.write(user.home / "break-0.5", "")
    old = user.finish(user.submit("train", "lr=0.1,0.5,0.01"))
    work(user)
    (user.home / "break-0.5").unlink()
    user.configure(TASKS.replace("1h", "30m").replace("[0.1, 0.01]", "[1e-2, 0.5, 1e-1, 7]"))
    user.stint("report", 1)

    said = user.stint("submit", "train", "--skip-done", "-J", "again", "-c", "2")
    assert "taking over runs 1.1,3 as runs 1,3" in said.stderr and said.stdout == "2\n"
    new = user.finish(2)
    assert work(user) == ["train 0.5", "train 7"]
    assert [run["state"] for run in new] == ["completed"] * 4
    assert (new[0]["dir"], new[0]["metrics"]) == (old[2]["dir"], {"loss": 0.01})
    assert new[0]["reuses"] == "1.3" and re.search("reuses +1.3", user.stint("show", "2.1").stdout)
    assert "stint logs 1.3" in user.stint("logs", "2.1").stderr

    assert "4 of 4 runs" in user.stint("run", "train", "--skip-done").stderr
    assert [run["dir"] for run in user.runs(3)] == [run["dir"] for run in new]
    assert work(user) == [] and user.stint("resume", 3).stdout == ""


def test_a_dry_run_says_why_a_run_does_not_match(user):
    prepare(user).write(user.home / "break-5", "")
    user.finish(user.submit("train", "lr=1,2,5"))
    user.stint("gc", "1.2")
    said = user.stint("submit", "train", "lr=1,2,5,9", "--skip-done", "--dry-run").stderr
    assert "would take over run 1.1 as run 1" in said
    assert "run 2: the like of it in submission 1 has not started, or its files are gone" in said
    assert "run 3: the like of it in submission 1 has not completed" in said
    assert "run 4: no earlier run" in said
    for words, reason in [
        (["-e", "A=1"], "other settings: env"),
        (["--nproc-per-node=2"], "other settings: nproc_per_node"),
        (["--no-snapshot"], "not frozen"),
        (["--", "more"], "other settings: args"),
    ]:
        assert reason in why(user, "train", "lr=1", *words)[0]
    user.write("code", "edited\n")
    assert "other code: code" in why(user, "train", "lr=1")[0]
    assert len(user.json("ls")) == 1


def test_settings_that_a_resume_has_changed_count(user):
    prepare(user).write(user.home / "break-1", "")
    user.finish(user.submit("train", "lr=1"))
    (user.home / "break-1").unlink()
    user.stint("resume", 1, "-e", "SMALL=1", "--wait")
    assert "other settings: env" in why(user, "train", "lr=1")[0]


def is_taken(user, *words, **options):
    return why(user, *words, **options) == []


@pytest.mark.parametrize(
    "command",
    [
        "cat {shared}/config",
        "cat --config={shared}/config",
        "cat ~/shared/config",
        'cat "$HOME/shared/config"',
        "cat $SHARED/config",
        "cat $CONFIG",
        "cat linked/config",
        "cat data/config",
        "true",
    ],
)
def test_a_file_outside_the_snapshot_must_not_have_changed(user, command):
    config = user.write(user.home / "shared/config", "1\n")
    user.configure("defaults: {env: {SHARED: $HOME/shared}}")
    user.env["CONFIG"] = str(config)
    user.write(".gitignore", "data\n")
    for name in ("linked", "data"):
        (user.project / name).symlink_to(config.parent)
    if command == "true":
        (user.project / "unnamed.yaml").symlink_to(config)
    words = ["--", "sh", "-c", command.format(shared=config.parent).replace("cat", "true")]
    for change in (lambda: config.write_text("2\n"), config.unlink, config.touch):
        user.stint("run", *words)
        assert is_taken(user, *words)
        let_the_files_clock_pass()
        change()
        assert "older than a change to" in why(user, *words)[0]


def test_only_the_files_that_a_run_itself_names_count(user):
    user.configure("")
    files = [user.write(user.home / name, "1") for name in "ab"]
    user.stint("run", f"config={files[0]},{files[1]}", "--", "cat", "{config}")
    files[1].write_text("2")
    files.append(user.write(user.home / "c", "1"))
    words = ["config=" + ",".join(map(str, files)), "--", "cat", "{config}"]
    left = user.json("submit", "--skip-done", "--dry-run", *words)
    assert [run["index"] for run in left] == [2, 3]


def let_the_files_clock_pass():
    later = time.time() + 0.02
    wait_until(lambda: time.time() > later, "the coarse clock of files to move on")


def test_a_named_file_that_the_run_has_made_is_no_input_until_it_changes(user):
    user.configure("")
    words = ["--", "cp", "stint.yaml", user.home / "result"]
    user.stint("run", *words)
    assert is_taken(user, *words)
    let_the_files_clock_pass()
    user.write(user.home / "result", "edited")
    assert not is_taken(user, *words)


@pytest.mark.parametrize("name", ["data/part", "cache/part", "models/a/model"])
def test_datasets_and_named_folders_in_ignored_ones_are_no_inputs(user, name):
    user.configure("")
    user.write(".gitignore", "data/\ncache/\nmodels/\n")
    for folder in ("data", "cache", "models"):
        user.write(f"{folder}/first", "")
    user.stint("run", "--", "true")
    if name.startswith("models"):
        user.stint("run", "--dir=models/a", "--", "touch", "model")
        assert is_taken(user, "--dir=models/a", "--", "touch", "model")
    user.write(name, "more")
    assert is_taken(user, "--", "true")


def test_a_link_that_leads_to_an_older_file_is_a_change(user):
    user.configure("")
    versions = [user.write(user.home / name, name) for name in "ab"]
    link = user.home / "current"
    link.symlink_to(versions[1])
    user.stint("run", "--", "cat", link)
    link.unlink()
    link.symlink_to(versions[0])
    assert not is_taken(user, "--", "cat", link)


@pytest.mark.parametrize("name", [".env", "config.yaml", "local/deep/config.yaml"])
def test_an_ignored_file_that_the_run_gets_a_copy_of_counts(user, name):
    user.configure("")
    user.write(".gitignore", ".env\nconfig.yaml\nlocal/\n")
    user.write("local/other", "")
    path = user.write(name, "1\n")
    for change in (lambda: path.write_text("2\n"), path.unlink, path.touch):
        user.stint("run", "--", "true")
        assert is_taken(user, "--", "true")
        change()
        assert f"a change to {Path(name).parts[0]}" in why(user, "--", "true")[0]


def test_an_edit_that_a_waiting_run_has_read_counts_though_it_was_undone(user):
    user.configure("")
    user.write(".gitignore", ".env\n")
    path = user.write(".env", "1\n")
    gate = user.write(user.home / "gate", "")
    script = "while [ $n = 1 ] && (cd; test -e gate); do sleep 0.02; done; cat .env"
    words = ["n=1,2", "--", "sh", "-c", script]
    id = user.submit("--max-parallel=1", *words)
    user.await_states(id, "running", "pending")
    path.write_text("2\n")
    gate.unlink()
    user.finish(id)
    path.write_text("1\n")
    assert user.output(f"{id}.2") == "2\n" and len(why(user, *words)) == 2


@pytest.mark.parametrize(
    "task", ["run: 'true', env: {LR: $X}", "run: 'true ${X:-1}'", "run: 'true', setup: LR=$X"]
)
def test_a_variable_that_the_settings_name_must_have_its_value(user, task):
    user.configure(f"tasks: {{t: {{{task}}}}}")
    user.stint("run", "t", env={"X": "secret"})
    assert is_taken(user, "t", env={"X": "secret", "OTHER": "1"})
    for value in ("other", "", None):
        assert "other variables: X" in why(user, "t", env={"X": value})[0]


def test_the_variables_of_a_resume_count_too(user):
    user.configure("tasks: {t: {run: 'test $LR = 2', env: {LR: $X}}}")
    user.stint("run", "t", env={"X": "1"}, status=1)
    user.stint("resume", 1, "--wait", env={"X": "2"})
    assert not is_taken(user, "t", env={"X": "1"})


@pytest.mark.parametrize("setting", ["--preflight=true", "--teardown=true", "--mpi=none"])
def test_a_setting_counts_unless_the_table_calls_it_neutral(user, setting):
    user.configure("")
    user.stint("run", "--", "true")
    assert is_taken(user, "--retries=1", "--preflight-time=1h", "--note=n", "--", "true")
    assert "other settings" in why(user, setting, "--", "true")[0]


def test_a_run_with_a_caveat_is_not_taken_over(user):
    user.configure("")
    words = ["--", "sh", "-c", "true"]
    user.stint("run", *words)
    (record,) = user.store.glob("runs/1-*/records/1/attempt-1.jsonl")
    record.write_text(record.read_text().replace('"verdict":', '"caveat":true,"verdict":'))
    assert "caveat" in why(user, *words)[0]


@pytest.mark.parametrize("purged", ["*", "first"])
def test_a_run_whose_files_were_purged_is_not_taken_over(user, purged):
    user.configure("""
        tasks:
          make: {run: 'mkdir -p out/deep; touch first out/deep/second'}
          use: {needs: [make], run: 'true'}
    """)
    user.stint("run", "use")
    assert is_taken(user, "use")
    for path in Path(user.run("1.1")["dir"]).rglob(purged):
        if path.is_file():
            path.unlink()
    assert "lost its folder, or files" in why(user, "use")[0]
    # Whoever names a submission may have thinned out its checkpoints on purpose.
    user.stint("run", "use", "--from", 1, status=2 if purged == "*" else 0)


def test_a_run_whose_dir_another_has_had_is_not_taken_over(user):
    user.configure("")
    words = ["--dir=models/a", "--", "touch", "model"]
    user.stint("run", *words)
    assert is_taken(user, *words)
    user.stint("run", *words, "other")
    assert not is_taken(user, *words)


def test_over_ssh_the_hosts_files_and_the_variables_that_are_sent_count(me, box):
    config = box.write(box.home / "config", "1")

    def is_skipped(value):
        words = ["--host=box", "--skip-done", "--send-env=X", "--", "cat", config]
        return "taking over" in me.stint("run", *words, env={"X": value}).stderr

    assert [is_skipped(value) for value in "112"] == [False, True, False]
    config.write_text("2")
    assert not is_skipped("2")


def test_added_runs_listed_jobs_and_repeats_are_found_whatever_the_cache_holds(user):
    prepare(user).finish(user.submit("train", "lr=1"))
    assert len(why(user, "train", "lr=1,1,2")) == 2
    user.stint("extend", 1, "lr=2", "--wait")
    assert why(user, "train", "lr=1,2") == []
    user.finish(user.submit("--commands=-", input="echo a\necho b\n"))
    assert len(why(user, "--commands=-", input="echo c\necho b\necho a\n")) == 1
    (index,) = user.store.glob("cache/done-*")
    index.write_bytes(index.read_bytes()[:20])
    assert why(user, "train", "lr=1,2") == []
    shutil.rmtree(user.store / "cache")
    assert why(user, "train", "lr=1,2") == []


def test_a_stage_is_taken_over_only_with_the_very_runs_that_it_read(user):
    prepare(user).finish(user.submit("table"))
    work(user)
    user.finish(user.submit("table", "lr=0.1,0.01,3", "--skip-done"))
    assert work(user) == ["eval", "table", "train 3"] and user.output("2.7") == "3\n"

    newer = user.finish(user.submit("train", "lr=0.1"))[0]
    work(user)
    runs = user.finish(user.submit("eval", "lr=0.1", "--skip-done"))
    assert work(user) == ["eval"] and runs[0]["dir"] == newer["dir"]
    assert user.output(runs[1]["id"]) == Path(newer["dir"], "model").read_text() + "frozen\n"


@settings(max_examples=8)
@given(st.integers(1, 10**25).filter(lambda digits: digits % 10), st.integers(1, 30))
def test_a_fraction_is_its_exponent_form_and_no_other_spelling(user, digits, places):
    user.configure("")
    padded = str(digits).rjust(places + 1, "0")
    plain = f"{padded[:-places]}.{padded[-places:]}"
    user.stint("run", "--pass-as=flags", f"x={plain}", "--", "true")
    for same in (f"{digits}e-{places}", f"{digits}.0E-{places:02}", f"{plain}e+0"):
        assert why(user, "--pass-as=flags", f"x={same}", "--", "true") == []
    others = f"x={plain}0,0{plain},+{plain},-{digits}e-{places},{digits}.{'0' * 20}1e-{places}"
    assert len(why(user, "--pass-as=flags", others, "--", "true")) == 5


def test_whole_numbers_and_versions_are_equal_only_as_typed(user):
    user.configure("")
    user.stint("run", "x=1.0,3.1,1000,true", "--", "true")
    assert len(why(user, "x=1,1e0,3.10,1e3,True", "--", "true")) == 5
    user.stint("run", "--", "true", "--limit=1.0")
    assert why(user, "--", "true", "--limit=1")


def test_gc_does_not_take_what_was_taken_over_in_silence(user):
    (old, _) = prepare(user).finish(user.submit("train"))
    for id in (2, 3):
        user.stint("run", "train", "lr=0.1", "--skip-done")
    assert "submission 3 has taken over run 1.1" in user.refused("gc", 1)
    assert "has taken over" in user.refused("gc", 1, "--forget")
    assert user.stint("gc", 1, 2, 3, "--dry-run").stderr == ""
    user.stint("gc", "1.2", 3)
    assert Path(old["dir"], "model").exists()
    assert "submission 2 has taken over run 1.1" in user.stint("gc", 1, "--force").stderr
    assert not Path(old["dir"]).exists()


COUNTER = """
tasks:
  count:
    run: |
      while [ -e ~/gate ]; do sleep 0.05; done
      mkdir -p out
      echo "$name+$step" >>out/history
      [ -L latest ] || ln -s "$PWD/out/history" latest
      echo "$step" >>notes
      echo $(cat latest) $(cat notes)
      [ ! -e ~/again ] || [ $STINT_ATTEMPT = 2 ] || exit 75
    params: {name: [a, b], step: 1}
"""


@pytest.fixture
def counted(anywhere):
    anywhere.configure(COUNTER)
    anywhere.write("notes", "0\n")
    anywhere.finish(anywhere.submit("count"))
    return anywhere


def test_a_continued_run_starts_from_a_copy_once(counted):
    counted.write(counted.home / "again", "")
    counted.stint("rerun", "1.2", "--continue", "step=2", "--wait")
    assert counted.output(2).splitlines() == ["b+1 b+2 0 1 2", "b+1 b+2 b+2 0 1 2 2"]
    assert counted.run(2)["continues"] == "1.2"
    old = Path(counted.run("1.2")["dir"])
    assert (old / "latest").read_text() == "b+1\n"
    assert sorted(os.listdir(counted.run(2)["dir"])) == ["latest", "notes", "out"]


def test_each_run_of_a_sweep_continues_its_own(user):
    user.configure(COUNTER)
    user.finish(user.submit("count"))
    user.stint("rerun", 1, "--continue", "step=5,6", "--wait")
    firsts = [user.output(f"2.{index}").split()[:2] for index in "1234"]
    assert firsts == [["a+1", "a+5"], ["a+1", "a+6"], ["b+1", "b+5"], ["b+1", "b+6"]]
    assert "more than one run" in user.refused("rerun", 2, "--continue", "step=7")
    assert "the same files" in why(user, "count", "name=a", "step=5")[0]

    user.write(user.home / "gate", "")
    user.stint("rerun", "1.1", "--continue")
    assert "has not ended" in user.refused("rerun", 3, "--continue")
    assert "submission 3 continues run 1.1" in user.refused("gc", 1)
    user.stint("gc", "1.2")
    assert "folder is gone" in user.refused("rerun", "1.2", "--continue")


def test_a_continued_run_is_given_the_old_checkpoint(user):
    user.configure("""
        tasks:
          t:
            run: [sh, -c, 'echo "$@"; echo x >ck-{until}', sh]
            params: {until: 10}
            checkpoint: ck-*
            resume_args: --load {checkpoint}
    """)
    user.stint("run", "t")
    user.stint("rerun", 1, "--continue", "until=20", "--wait")
    assert user.output(2) == f"--load {user.run(2)['dir']}/ck-10\n"

"""Metrics that need no setting: the files that loggers write in a run's folder."""

import json
import random
import signal
from pathlib import Path

import pytest
from support.event_files import record, scalar
from support.metric_files import HOLD, curves_of, left_by_a_run, start, stock
from support.tools import frameworks
from support.waiting import wait_until

EVENTS = "events.out.tfevents.1.host"
HISTORY = f"mlruns/0/{'a' * 32}/metrics"


def records_of(run):
    return Path(run["attempts"][0]["log"]).parent


def steps_by_attempt(run):
    spans = json.loads((records_of(run) / "metrics.cursor").read_text())["spans"]
    return {span["attempt"]: (span.get("first", 0), span["last"]) for span in spans}


@pytest.mark.heavy
def test_what_the_real_packages_write_is_read_across_attempts(user):
    file_store = '{MLFLOW_TRACKING_URI: ./mlruns, MLFLOW_ALLOW_FILE_STORE: "true"}'
    user.configure(f"defaults: {{env: {file_store}}}")
    user.write("train.py", (Path(__file__).parents[1] / "programs/loggers.py").read_text())
    offline = {"MLFLOW_DISABLE_TELEMETRY": "true", "HF_HUB_OFFLINE": "1"}
    user.stint("run", "--", frameworks() / "bin/python", "train.py", env=offline)
    (run,) = user.json("report")["runs"]
    steps = [1, 2, 3, 4, 5, 6]
    tenths = [step / 10 for step in steps]
    expected = {name: tenths for name in ("board/old", "table", "flow/top 1", "state")}
    expected["board/new"] = [step / 4 for step in steps]
    expected["board/double"] = [float(f"{step}e40") for step in steps]
    expected |= {"board/pair/a": steps, "board/pair/b": [-step for step in steps]}
    for name, values in expected.items():
        curve = run["curves"][name]
        assert (curve["x"], curve["y"], curve["axis"]) == (steps, values, "step"), name
        assert name == "state" or curve["attempts"] == [[1, 0], [2, 3]], name
    latest = {name: values[-1] for name, values in expected.items()}
    assert run["metrics"] == pytest.approx(
        {**latest, 'a "late", one': 5, "norm": "NaN", "step": 6}, rel=1e-15
    )
    assert run["metric_notes"] == [] and steps_by_attempt(run) == {1: (1, 3), 2: (4, 6)}


@pytest.mark.parametrize(
    "name, whole, more",
    [
        (f"runs/x/{EVENTS}", scalar("loss", 0.5, 1), scalar("loss", 0.125, 20)),
        ("logs/version_0/metrics.csv", b"loss,step\r\n0.5,1\r\n", b"0.125,20\r\n"),
        (f"{HISTORY}/loss", b"1 0.5 1\n", b"2 0.125 20\n"),
        (
            "out/trainer_state.json",
            b'{"log_history": [\n{"loss": 0.5,\n"step": 1}',
            b',{"loss": 0.125, "step": 20}]',
        ),
    ],
    ids=["tensorboard", "csv", "mlflow", "trainer_state"],
)
def test_a_file_is_read_while_it_is_written(user, name, whole, more):
    folder = start(user, HOLD)
    user.write(folder / name, whole)
    wait_until(lambda: user.run(1)["metrics"], "the file to be found")
    for cut in range(0, len(more) - 2, 3):
        user.write(folder / name, whole + more[:cut])
        run = user.run(1)
        assert (run["metrics"], run["metric_notes"]) == ({"loss": 0.5, "step": 1}, [])
    user.write(folder / name, whole + more)
    assert user.run(1)["metrics"] == {"loss": 0.125, "step": 20}
    user.write(user.home / "go", "")
    assert user.finish(1)[0]["metrics"] == {"loss": 0.125, "step": 20}


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_event_file_loses_only_its_bad_records(user, seed):
    draw = random.Random(seed)
    data, kept = b"", []
    for step in range(1, 301):
        one = bytearray(scalar("loss", step, step))
        harm = draw.choice(["none"] * 6 + ["flip", "tear", "zeros", "noise"])
        if harm == "flip":
            one[draw.randrange(len(one))] ^= 1 << draw.randrange(8)
        elif harm == "tear":
            del one[draw.randrange(1, len(one) - 2) :]
        else:
            kept.append(step)
            junk = {"zeros": bytes(draw.randrange(40000)), "noise": draw.randbytes(99)}
            data += junk.get(harm, b"")
        data += one
    run = left_by_a_run(user, {EVENTS: data})
    assert run["curves"]["loss"]["x"] == run["curves"]["loss"]["y"] == kept
    assert run["metrics"]["loss"] == kept[-1]
    assert f"{EVENTS} has damaged records" in user.stint("show").stdout


def test_a_record_too_large_for_memory_to_matter_is_stepped_over(user):
    data = scalar("loss", 1, 1) + record(bytes(1100000)) + scalar("loss", 2, 2)
    run = left_by_a_run(user, {EVENTS: data})
    assert (run["curves"]["loss"]["y"], run["metric_notes"]) == ([1, 2], [])


def test_damaged_text_files_lose_only_their_bad_records(user):
    entries = [{"state": step, "score": {"f1": 1}, "step": step} for step in range(1, 30001)]
    state = json.dumps({"log_history": entries, "args": {"patience": 3}}, indent=2)
    run = left_by_a_run(
        user,
        {
            "metrics.csv": "\ufeffstep,table,note\n1,1,a\n2,2\n3,\0\0\n4,4,b,4\n5,x,\n6,6,\n7,7,",
            f"{HISTORY}/flow": "1 1 1 set digest\n2 2\n3 x 3\n\0\0\0\n5 5 5\n6 6 6",
            "trainer_state.json": state.replace('"state": 1,', '"state" 1')[:-60],
            "classes/metrics.csv": "class,precision\n0,0.5\n",
        },
    )
    assert run["curves"]["table"]["y"] == [1, 6, 7] and run["curves"]["flow"]["y"] == [1, 5, 6]
    told = "\n".join(run["metric_notes"])
    assert "metrics.csv has 4 bad lines" in told and "flow has 2 bad lines" in told
    assert "classes/metrics.csv is not read" in told
    assert set(run["metrics"]) == {"step", "table", "flow", "state", "score/f1"}
    assert (run["curves"]["state"]["x"][0], run["metrics"]["state"]) == (2, 29999)


def test_folders_of_splits_keep_the_same_tag_apart(user):
    files = {f"logs/train/{EVENTS}": scalar("loss", 1, 1)}
    files[f"logs/validation/{EVENTS}"] = scalar("loss", 2, 1)
    assert left_by_a_run(user, files)["metrics"] == {"loss": 1, "validation/loss": 2, "step": 1}


def test_a_metric_that_matters_is_kept_after_hundreds_that_do_not(user):
    data = b"".join(scalar(f"grad/{layer}", 1, 1) for layer in range(500))
    run = left_by_a_run(user, {EVENTS: data + scalar("val/loss", 2, 9)})
    assert run["metrics"]["val/loss"] == 2 and len(run["metrics"]) == 201
    assert "more than 200 metrics" in user.stint("ls", 1).stderr


def test_a_later_attempt_reads_on_and_notices_what_was_rewritten(user):
    script = r"""
        mkdir -p version_0
        case $STINT_ATTEMPT in
        1) printf 'a,step\n1,1\n' >metrics.csv
           printf 'b,step\n1,1\n1,2\n' >version_0/metrics.csv ;;
        2) printf '2,2\n' >>metrics.csv
           printf 'b,c,step\n2,2,1\n2,2,3\n' >version_0/metrics.csv ;;
        3) echo '{"axes": 5' >"${STINT_METRICS_FILE%/*}/metrics.cursor"; echo 3,3 >>metrics.csv ;;
        esac
        [ $STINT_ATTEMPT = 3 ] || exit 75
    """
    user.configure("")
    user.stint("run", "--max-attempts=2", "--", "bash", "-c", script, status=None)
    assert user.run(1)["metrics"] == {"a": 2, "b": 2, "c": 2, "step": 3}
    assert steps_by_attempt(user.run(1)) == {1: (1, 2), 2: (1, 3)}
    user.stint("resume", 1, "--wait")
    assert user.run(1)["metrics"]["a"] == 3


def test_a_trainers_history_is_not_taken_for_starting_over(user):
    script = """
        n=$((STINT_ATTEMPT * 10)); mkdir -p out/checkpoint-$n
        seq -f '{"loss": 1, "step": %g},' $n >out/checkpoint-$n/trainer_state.json
        [ $STINT_ATTEMPT = 2 ] || exit 75
    """
    user.configure("")
    user.stint("run", "--", "bash", "-c", script)
    assert steps_by_attempt(user.run(1)) == {1: (10, 10), 2: (20, 20)}


def test_files_of_the_project_are_not_the_runs_metrics(user):
    user.write("results/metrics.csv", "old,step\n1,1\n")
    user.write(f"theirs/{EVENTS}", scalar("shared", 1, 1))
    user.configure("defaults: {links: [theirs]}")
    user.stint("run", "--", "sh", "-c", "mkfifo metrics.csv")
    user.stint("run", "--no-snapshot", "--", "true")
    assert user.run(1)["metrics"] == user.run(2)["metrics"] == {}
    user.stint("run", "--no-snapshot", "--", "sh", "-c", 'cp results/* "$STINT_RUN_DIR"')
    assert user.run(3)["metrics"] == {"old": 1, "step": 1}


def files_with(losses, folder, first=1):
    """The same curve in each format, by file name."""
    rows = list(enumerate(losses, first))
    state = {"log_history": [{"state": loss, "step": step} for step, loss in rows]}
    return {
        f"{folder}/metrics.csv": "step,table\n" + "".join(f"{x},{y}\n" for x, y in rows),
        f"{folder}/{EVENTS}": b"".join(scalar("board", y, x) for x, y in rows),
        f"{folder}/{HISTORY}/flow": "".join(f"1 {y} {x}\n" for x, y in rows),
        f"{folder}/trainer_state.json": json.dumps(state),
    }


def in_each_format(losses):
    return dict.fromkeys(["table", "board", "flow", "state"], losses)


def test_runs_that_have_one_folder_in_turn_each_keep_their_own_metrics(user):
    user.configure("defaults: {dir: models/a}")
    first = stock(user, "first", files_with([3, 1, 2], "out"))
    second = stock(user, "second", files_with([9, 8], "out"))
    for script in (first, "true", second, second, "echo 3,7 >>out/metrics.csv"):
        user.stint("run", "--", "sh", "-c", script)
    assert curves_of(user, 1) == in_each_format([3, 1, 2])
    assert user.json("ls", 1, "--sort", "min:table")[0]["metrics"]["min:table"] == 1
    assert curves_of(user, 2) == user.run(2)["metrics"] == {}
    assert curves_of(user, 3) == curves_of(user, 4) == in_each_format([9, 8])
    assert curves_of(user, 5) == {"table": [7]}


@pytest.mark.parametrize("is_ignored", [False, True])
def test_only_what_the_run_adds_to_old_files_counts(user, is_ignored):
    user.configure("")
    user.write(".gitignore", "metrics.csv\n" * is_ignored)
    user.command("git", "init", "-q")
    for name, content in files_with([1, 2], ".").items():
        user.write(name, content)
    user.stint("run", "--", "true")
    user.stint("run", "--", "sh", "-c", "echo 3,7 >>metrics.csv")
    user.stint("run", "--", "sh", "-c", r"printf 'new,step\n5,1\n' >>metrics.csv")
    assert curves_of(user, 1) == user.run(1)["metrics"] == {}
    assert (curves_of(user, 2), curves_of(user, 3)) == ({"table": [7]}, {"new": [5]})


def test_old_rows_count_once_the_run_has_written_them_again(user):
    user.write("metrics.csv", "step,loss\n1,1\n2,2\n")
    again = r"printf '2,2\n3,3\n' >>metrics.csv"
    start(user, rf"printf 'step,loss\n1,1\n' >metrics.csv; {HOLD}; {again}")
    wait_until((records_of(user.run(1)) / "metrics.cursor").exists, "the supervisor to look")
    user.write(user.home / "go", "")
    user.finish(1)
    assert curves_of(user, 1) == {"loss": [1, 2, 3]}


@pytest.mark.parametrize("folders", [("out", "out"), ("version_0", "version_1"), ("exp", "exp2")])
def test_attempts_make_one_curve_even_if_the_logger_deletes_its_files(user, folders):
    user.configure("")
    one = stock(user, "one", files_with([1, 2], folders[0]))
    two = stock(user, "two", files_with([3, 4], folders[1], first=3))
    script = f"[ $STINT_ATTEMPT = 1 ] && {one} && exit 75; rm -r {folders[0]}; {two}"
    user.stint("run", "--", "sh", "-c", script)
    curves = user.json("report")["runs"][0]["curves"]
    assert set(curves) == set(in_each_format(None))
    assert curves["table"]["attempts"] == [[1, 0], [2, 2]]
    assert [curves[name]["y"] for name in ("table", "board", "flow")] == [[1, 2, 3, 4]] * 3


@pytest.mark.parametrize("settings", ["", "defaults: {dir: models/a}"])
def test_a_continued_run_has_the_old_runs_curve_before_its_own(user, settings):
    user.configure(settings)
    user.write("metrics.csv", "step,loss\n0,99\n")
    user.stint("run", "n=1", "--", "sh", "-c", "echo $n,$n >>metrics.csv")
    for id in (1, 2):
        user.stint("rerun", id, "--continue", f"n={id + 1}")
        user.finish(id + 1)
    assert [curves_of(user, id)["loss"] for id in (1, 2, 3)] == [[1], [1, 2], [1, 2, 3]]


def test_folders_that_report_the_same_name_have_a_curve_each(user):
    files = files_with([1, 2], "a/version_0") | files_with([3, 4], "b/version_0")
    files |= {"train/metrics.csv": "step,loss,lr\n1,5,7\n", "val/metrics.csv": "step,loss\n1,6\n"}
    run = left_by_a_run(user, files)
    expected = {"train/loss": [5], "val/loss": [6], "lr": [7]}
    for name in ("table", "board", "mlruns/0/flow", "state"):
        expected |= {f"a/{name}": [1, 2], f"b/{name}": [3, 4]}
    assert curves_of(user, 1) == expected
    del run["metrics"]["step"]
    assert run["metrics"] == {name: values[-1] for name, values in expected.items()}


def test_a_search_can_go_by_one_folders_metric(user):
    user.configure("")
    script = stock(user, "one", {"val/metrics.csv": "step,loss\n1,6\n"})
    user.stint("run", "--minimize", "val/loss", "--", "sh", "-c", script)
    assert user.run(1)["metrics"] == {"val/loss": 6, "step": 1}


@pytest.mark.parametrize(
    "text",
    [
        "step,loss\n1,0.5\n2,0.25",
        "Step,loss\r\n1,0.5\r\n2,0.25\r\n",
        "STEP;loss\n1;0,5\n2;0,25\n",
        "step\tloss\n1\t0.5\n2\t0.25\n",
        "Loss by step\nepoch,10\n\nstep,loss,\n1,0.5,\n,,\n2,tensor(0.25),\n",
        '# step, loss\n1, "0.5"\n# step, loss\n2, 0.25 \n',
    ],
)
def test_a_table_is_read_however_it_is_spelled(user, text):
    run = left_by_a_run(user, {"metrics.csv": text})
    assert (run["metrics"], run["metric_notes"]) == ({"step": 2, "loss": 0.25}, [])
    assert (run["curves"]["loss"]["x"], run["curves"]["loss"]["y"]) == ([1, 2], [0.5, 0.25])


@pytest.mark.parametrize(
    "row, ending, loss, cause",
    [
        ("2,1", "kill -9 $$", 0.5, "was cut off"),
        ('2,"1,234"\n', "true", None, "has a value that is not plainly one number"),
        ("mean,0.1\n", "true", 0.5, "has no number for its step"),
    ],
)
def test_a_row_in_doubt_is_told_and_not_guessed_at(user, row, ending, loss, cause):
    user.configure("")
    script = stock(user, "one", {"metrics.csv": f"step,loss\n1,0.5\n{row}"})
    user.stint("run", "--", "sh", "-c", f"{script}; {ending}", status=None)
    assert user.run(1)["metrics"]["loss"] == loss
    assert f"metrics.csv has 1 bad line; the last {cause}" in user.stint("ls", 1).stderr


def test_no_cell_or_column_is_dropped_in_silence(user):
    run = left_by_a_run(user, {"metrics.csv": b"step,a,\xe9,day\n1,#REF!,1,2025-01-01\n2,2,2,\n"})
    assert run["metrics"] == {"step": 2, "a": 2, "\ufffd": 2}
    assert run["metric_notes"] == ["""metrics.csv has "#REF!" among the numbers of 'a'"""]


def test_an_attempt_that_died_with_its_supervisor_keeps_its_curve(user):
    write = r"printf 'step,loss\n%s,%s\n' $STINT_ATTEMPT $STINT_ATTEMPT >metrics.csv"
    start(user, f"{write}; {HOLD}")
    user.signal_all(signal.SIGKILL)
    wait_until(lambda: user.run(1)["state"] == "lost", "the run to be lost")
    user.write(user.home / "go", "")
    user.stint("resume", 1, "--wait")
    assert curves_of(user, 1) == {"loss": [1, 2]}


def test_a_search_does_not_go_by_the_values_of_the_run_before_in_its_folder(user):
    user.configure("defaults: {dir: 'models/{v}', minimize: loss, early_stop: 1}")
    script = r"[ -e metrics.csv ] || printf 'step,loss\n1,%s\n' $v >metrics.csv"
    for _ in range(2):
        user.finish(user.submit("v=1,2", "--", "sh", "-c", script))
    user.stint("extend", 1, "v=3")
    assert [run["metrics"].get("loss") for run in user.finish(1)] == [1, 2, 3]
    assert [run["metrics"] for run in user.runs(2)] == [{}, {}]


@pytest.mark.parametrize("padding", [300_000, 17_000_000])
def test_a_large_file_that_grows_is_kept_without_a_copy_for_each_attempt(user, padding):
    script = f"""
        n=$STINT_ATTEMPT
        [ $n = 1 ] && (echo step,loss; seq -f '#%098g' {padding // 100}) >metrics.csv
        echo $n,$n >>metrics.csv; [ $n = 3 ] || exit 75
    """
    user.configure("")
    user.stint("run", "--", "bash", "-c", script)
    (Path(user.run(1)["dir"]) / "metrics.csv").unlink()
    assert curves_of(user, 1) == {"loss": [1, 2, 3]}
    copies = (records_of(user.run(1)) / "metric-files").iterdir()
    assert sum(copy.stat().st_blocks for copy in copies) * 512 < 2.5 * padding


@pytest.mark.static
def test_a_dataset_in_the_runs_folder_is_not_walked(user):
    folder = start(user, HOLD)
    for number in range(6000):
        (folder / f"images/class-{number % 300}/{number}").mkdir(parents=True)
    (folder / "flat").mkdir()
    for number in range(10000):
        (folder / f"flat/{number}.png").touch()
    user.write(folder / f"mine/a/b/{EVENTS}", scalar("loss", 1, 1))
    strace = ["strace", "-f", "-e", "trace=%file,getdents64", "stint"]
    traced = user.command(*strace, "report", "--json")
    assert json.loads(traced.stdout)["runs"][0]["curves"]["loss"]["y"] == [1]
    assert "class-" not in traced.stderr and ".png" not in traced.stderr
    assert traced.stderr.count("getdents64") < 100

    cursor = records_of(user.run(1)) / "metrics.cursor"
    wait_until(lambda: cursor.exists() and EVENTS in cursor.read_text(), "the supervisor's search")
    listed = user.command(*strace, "ls", 1, "--json")
    assert json.loads(listed.stdout)[0]["metrics"]["loss"] == 1 and "images" not in listed.stderr

"""Several submissions as one table or page, and a run's best value."""

import csv
import io
import json
import os
import random
import shutil
import statistics

import pytest
from support.histories import multiply_runs

# The loss dips in the middle, the further the higher the rate, and then ends the worse for it.
TRAIN = """
    for loss in 9 $((5 - lr + seed)) $((5 + lr + ${SHIFT:-0})); do
        echo "{\\"loss\\": $loss}" >>"$STINT_METRICS_FILE"
    done
"""


@pytest.fixture
def lab(user):
    user.write("train.sh", TRAIN)
    user.configure("tasks: {train: {run: 'bash train.sh', params: {lr: 1, seed: 0, rate: 1}}}")
    return user


def train(user, *words):
    id = user.submit("train", *words)
    user.finish(id)
    return id


def table(user, *words):
    """The rows of `ls` by heading. A cell starts where its heading does."""
    heading, *lines = user.stint("ls", *words).stdout.splitlines()
    names = heading.split()
    starts = [f" {heading} ".index(f" {name} ") for name in names]
    edges = list(zip(starts, [*starts[1:], None]))
    return [{name: line[a:b].strip() for name, (a, b) in zip(names, edges)} for line in lines]


def ids(user, *words):
    return [run["id"] for run in user.json("ls", *words)]


def test_several_submissions_are_one_table_with_what_differs(lab):
    train(lab, "lr=1,2")
    lab.write("train.sh", TRAIN + "# edited\n")
    train(lab, "-e", "SHIFT=1", "--time", "1h")
    first, second, third = table(lab, 1, 2)
    assert set(first) == set("RUN STATE TIME code time env.SHIFT lr loss".split())
    assert first["code"] == second["code"] != third["code"]
    assert [(row["env.SHIFT"], row["time"], row["loss"]) for row in (first, third)] == [
        ("", "", "6"),
        ("1", "1h", "7"),
    ]
    assert lab.json("ls", 2, "1.2")[1]["differs"] == {
        "code": first["code"],
        "env.SHIFT": None,
        "time": None,
    }
    assert ids(lab, 2, "1.2", "1.1", "1.2") == ["2.1", "1.1", "1.2"]
    assert ids(lab, 2, 1, "--sort", "id") == ["1.1", "1.2", "2.1"]
    assert ids(lab, 1, 2, "--sort", "env.SHIFT")[0] == "2.1"
    rows = csv.DictReader(io.StringIO(lab.stint("ls", 1, 2, "--csv").stdout))
    assert [(row["submission"], row["time"]) for row in rows] == [("1", ""), ("1", ""), ("2", "1h")]
    assert "differs" not in lab.run(2)
    assert "there is no submission 3" in lab.refused("ls", 1, 3)


def test_a_long_command_shows_the_part_that_differs(user):
    for width in (64, 128):
        user.stint("run", "--", "true", "a-long-option-that-both-have" * 3, f"--width={width}")
    assert [row["run"] for row in table(user, 1, 2)] == ["..--width=64", "..--width=128"]


def test_means_pool_seeds_across_submissions_but_not_other_code(lab):
    train(lab, "seed=0,1", "rate=0.01")
    train(lab, "rate=1e-2", "seed=2", "--time", "1h")
    lab.write("train.sh", TRAIN.replace("5 - lr", "3 - lr"))
    train(lab, "seed=0,1", "rate=0.01")
    edited, original = lab.json("ls", 1, 2, 3, "--mean-over", "seed", "--sort", "min:loss")
    assert (original["runs"], edited["runs"]) == (["1.1", "1.2", "2.1"], ["3.1", "3.2"])
    assert (original["metrics"]["min:loss"], edited["metrics"]["min:loss"]) == (5, 2.5)
    assert original["spread"]["min:loss"]["stdev"] == statistics.stdev([4, 5, 6])
    assert original["differs"]["time"] == "(unset), 1h" and edited["differs"]["time"] is None
    (pooled,) = lab.json("ls", 1, 2, 3, "--mean-over", "seed,code")
    assert pooled["counted"] == 5
    rows = table(lab, 1, 2, 3, "--mean-over", "seed", "--sort", "min:loss")
    assert [row["min:loss"] for row in rows] == ["2.5 ± 0.707", "5 ± 1"]
    assert [group["runs"] for group in lab.json("report", 1, 2, 3)["means"]] == [
        original["runs"],
        edited["runs"],
    ]


def test_min_and_max_rank_by_the_best_value_and_not_the_last(lab):
    train(lab, "lr=1,3,2")
    assert ids(lab, 1, "--sort", "loss") == ["1.1", "1.3", "1.2"]
    ranked = lab.json("ls", 1, "--sort", "min:loss")
    assert [(run["id"], run["metrics"]["min:loss"]) for run in ranked] == [
        ("1.2", 2),
        ("1.3", 3),
        ("1.1", 4),
    ]
    assert ids(lab, 1, "--sort", "-min:loss") == ["1.1", "1.3", "1.2"]
    top = table(lab, "--sort", "min:loss")[0]
    assert list(top.items())[-2:] == [("min:loss", "2"), ("loss", "8")]
    train(lab, "lr=7")
    assert ids(lab, 1, 2, "--sort", "max:loss")[0] == "2.1"
    lab.stint("gc", 1, 2)
    assert [run["metrics"]["min:loss"] for run in lab.json("ls", 1, "--sort=min:loss")] == [2, 3, 4]
    assert "metric 'los'; there are loss" in lab.refused("ls", 1, "--sort", "min:los")
    assert "metric 'lr'" in lab.refused("ls", 1, "--sort", "max:lr")


def test_a_run_that_diverged_keeps_its_best_value_and_one_with_none_goes_last(user):
    script = 'for v in $values; do echo "{\\"loss\\": $v}"; done >>"$STINT_METRICS_FILE"'
    user.finish(user.submit("values=NaN,2 1 NaN,,3", "--", "sh", "-c", script))
    assert ids(user, 1, "--sort", "min:loss") == ["1.2", "1.4", "1.1", "1.3"]
    assert ids(user, 1, "--sort", "max:loss") == ["1.4", "1.2", "1.1", "1.3"]
    assert "no run here has a number" in user.refused("path", "1.1", "--best", "min:loss")


def test_the_best_value_spans_attempts_and_is_known_while_the_run_goes_on(user):
    script = """report() { printf '{"loss": %s}\\n' "$@" >>"$STINT_METRICS_FILE"; }
        report $((STINT_ATTEMPT * 2)) 9; [ $STINT_ATTEMPT = 2 ] || exit 75
        report 11 5; echo up; sleep 600"""
    user.await_log(user.submit("--", "sh", "-c", script), "up")

    def extremes():
        keys = ("min:loss", "max:loss")
        return [user.json("ls", 1, "--sort", key)[0]["metrics"][key] for key in keys]

    assert extremes() == [2, 11]
    user.stint("cancel", 1)
    user.finish(1)
    user.stint("gc", 1)
    assert extremes() == [2, 11]


def test_a_run_that_was_taken_over_counts_once_and_yaml_or_labels_are_no_other_code(lab):
    train(lab, "seed=0,1", "--tag", "first")
    lab.write("stint.yaml", (lab.project / "stint.yaml").read_text() + "\n# edited\n")
    train(lab, "seed=0..2", "--skip-done", "--tag", "second", "--note", "one more seed")
    assert [len(run["attempts"]) for run in lab.runs(2)] == [0, 0, 1]
    (group,) = lab.json("ls", 1, 2, "--mean-over", "seed", "--sort", "min:loss")
    assert (group["runs"], group["differs"]) == (["1.1", "1.2", "2.3"], {})
    assert group["metrics"]["min:loss"] == 5
    assert [row["min:loss"] for row in table(lab, 2, "--sort", "min:loss")] == ["4", "5", "6"]


def test_path_prints_folders_and_finds_the_best_completed_run(lab):
    train(lab, "lr=1,2")
    lab.write("train.sh", TRAIN + "exit 1\n")
    train(lab, "lr=4")
    one, two, failed = (run["dir"] for run in lab.json("ls", 1, 2))
    assert lab.stint("path", 1).stdout == f"{one}\n{two}\n"
    assert lab.stint("path").stdout == f"{failed}\n"
    assert lab.stint("path", 1, 2, "--best", "min:loss").stdout == f"{two}\n"
    assert lab.stint("path", 1, 2, "--best", "loss", "--id").stdout == "1.1\n"
    (best,) = lab.json("path", 1, 2, "--best", "min:loss", "--state", "completed,failed")
    assert (best["dir"], best["metrics"]["min:loss"]) == (failed, 1)
    assert "no run here has completed" in lab.refused("path", 2, "--best", "min:loss")
    shutil.rmtree(one)
    assert "does not exist" in lab.stint("path", "1.1").stderr


def test_a_report_of_several_masks_the_secrets_that_differ(lab):
    for token in ("first-secret", "second-secret"):
        train(lab, "-e", f"HF_TOKEN={token}", "--setup", f"true --password {token}-too")
    assert lab.stint("report", 1, 2).stdout == "report-1-2.html\n"
    assert "-secret" not in (lab.project / "report-1-2.html").read_text()
    data = lab.json("report", 1, 2)
    assert [one["id"] for one in data["submissions"]] == [1, 2]
    assert data["runs"][1]["differs"] == {"env.HF_TOKEN": "***", "setup": '["true --password ***"]'}
    assert "nothing to report" in lab.refused("report", 1, "--state", "failed")


def test_the_table_says_what_the_json_does(user):
    """The table takes a short cut through the records, and rounds numbers as text."""
    draw = random.Random(3)
    numbers = [0.5, 999999.5, 0.99999951, 1.0000005, 123456.5, 1234567.5, 1e-5, -0.00012345649, 7]
    for _ in range(60):
        numbers.append(round(draw.gauss(0, 1) * 10 ** draw.randint(-5, 7), draw.randint(1, 12)))
    for seed in range(len(numbers) // 3):
        metrics = {"a": numbers[3 * seed], "b": numbers[3 * seed + 1], "c": numbers[3 * seed + 2]}
        words = {"word": draw.choice(["plain", 'with"quote', "é"])} if seed % 2 else {}
        user.write(f"{seed}.json", json.dumps(metrics | words) + "\n")
    script = '[ $STINT_ATTEMPT = 2 ] || cat $seed.json >>"$STINT_METRICS_FILE"; '
    script += "[ $((seed % 4)) != 0 -o $STINT_ATTEMPT = 2 ] || exit 75"
    runs = user.finish(user.submit(f"seed=0..{seed}", "--", "sh", "-c", script))
    for run, row in zip(runs, table(user, 1), strict=True):
        assert (row["RUN"], row["seed"]) == (run["id"], run["params"]["seed"])
        assert int(row["ATTEMPT"] or 1) == len(run["attempts"])
        for name in ("a", "b", "c", "word"):
            value = run["metrics"].get(name, "")
            assert row[name] == (f"{value:.6g}" if isinstance(value, float) else str(value))


@pytest.mark.heavy
def test_a_submission_too_large_for_memory_is_listed_whole_even_with_no_temporary_folder(user):
    multiply_runs(user, 12000)
    runs = user.json("ls", 1, "--sort", "loss")
    shutil.rmtree(user.store / "runs")
    (results,) = user.store.glob("**/results.jsonl")
    assert results.stat().st_size > 5 << 20
    losses = [run["metrics"]["loss"] for run in runs]
    assert losses == sorted(losses) and len(set(losses)) == 12000
    rows = table(user, 1, "--sort", "loss")
    assert [(row["RUN"], row["loss"]) for row in rows] == [
        (run["id"], f"{run['metrics']['loss']:.6g}") for run in runs
    ]
    limited = user.command("bash", "-c", "ulimit -f 100; stint ls 1 --sort loss")
    assert limited.stdout == user.stint("ls", 1, "--sort", "loss").stdout
    assert ids(user, 1, "--state", "failed") == [f"1.{n}000" for n in range(1, 13)]
    os.truncate(results, results.stat().st_size - 40)
    assert user.json("show", "1.11999")[0]["state"] == "completed"
    assert user.json("show", "1.12000")[0]["attempts"] == []

"""Metrics from the file and from patterns, and ranking, averaging and exporting runs by them."""

import csv
import io
import json
import math
import re
import shutil
import statistics
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.waiting import wait_until

RECORD = 'echo "$line" >>"$STINT_METRICS_FILE"'


def configure(user, run, **settings):
    user.configure(json.dumps({"tasks": {"train": {"run": run, **settings}}}))


def finished(user, *words):
    return user.finish(user.submit("train", *words))


def metrics_of_output(user, output, patterns):
    user.write("output", output.encode())
    configure(user, "cat output", metrics=patterns)
    return finished(user)[0]["metrics"]


def sweep(user, script, *params):
    """Runs that each record what the shell text `script` sets as $line."""
    id = user.submit(*params, "--", "bash", "-c", f"{script}; {RECORD}; exit ${{status:-0}}")
    user.finish(id)
    return id


def table(user, *words):
    return [line.split() for line in user.stint("ls", *words).stdout.splitlines()]


def sheet(user, *words):
    return list(csv.DictReader(io.StringIO(user.stint("ls", "--csv", *words).stdout)))


def test_metrics_last_across_attempts_and_outlive_a_purge(anywhere):
    script = """
        if [ "$STINT_ATTEMPT" = 1 ]; then
            echo size=7 loss=3.5; echo '{"warmup": 1, "acc": 0.1}' >>"$STINT_METRICS_FILE"; exit 1
        fi
        echo loss=2.5 >&2; echo loss=1.25 >&2; echo '{"acc": 0.9}' >>"$STINT_METRICS_FILE"
    """
    runs_dir = anywhere.home / "purged"
    patterns = {"loss": r"loss=(\S+)", "size": r"size=(\d+)", "never": r"never=(\d+)"}
    configure(anywhere, script, metrics=patterns, retries=1, runs_dir=str(runs_dir))
    expected = {"loss": 1.25, "size": 7, "warmup": 1, "acc": 0.9}
    assert finished(anywhere)[0]["metrics"] == expected
    shutil.rmtree(runs_dir)
    assert anywhere.run(1)["metrics"] == expected
    assert "loss=1.25" in anywhere.stint("show", 1).stdout


def test_a_running_attempt_adds_to_what_earlier_ones_found(user):
    script = '[ "$STINT_ATTEMPT" = 1 ] && echo size=7 loss=3 && exit 75; echo loss=2; sleep 600'
    configure(user, script, metrics={"loss": r"loss=(\S+)", "size": r"size=(\S+)"})
    user.await_log(user.submit("train"), "loss=2")
    assert user.run(1)["metrics"] == {"loss": 2, "size": 7}


def test_patterns_read_what_training_programs_print(user):
    cases = {
        "bar": (r"bar=(\S+)", "\r 1/9 [bar=0.9]\r 2/9 [bar=0.5]\r 3/9 [bar=0.25]", 0.25),
        "coloured": (r"tint: (\S+)", "\x1b[1mtint\x1b[0m: \x1b[32m1e-3\x1b[0m", 0.001),
        "dict": (r"'hf': ([\d.eE+-]+)", "{'hf': 2.5e-05, 'epoch': 1.0}", 2.5e-5),
        "word": (r"\bloss=(\S+)", "val_loss=9 loss=4, lr=1", 4),
        "diverged": (r"grad (\S+)", "grad 1\ngrad nan", "NaN"),
        "infinite": (r"norm (\S+)", "norm -inf\nnorm info", "-Infinity"),
        "traceback": (r"cost=(\S+)", 'cost=0.5\n  print(f"cost={cost}")', 0.5),
        "grouped": (r"(?:top|best)\s*1\W+(?P<value>\d+(\.\d+)?)%", "best 1: 76.5%", 76.5),
        "either": (r"never|^ppl (\d{1,3})$", "ppl 12\r\nppl 1234", 12),
        "brackets": (r"\[it\]x?[\]\[\-]{2}(\w+)", "[it]]-8", 8),
        "thousands": (r"tokens (\S+)", "tokens 12ms\ntokens 1,024", 1024),
        "own": (r"attempt (\d+)", "", None),
    }
    output = "\n".join(text for _, text, _ in cases.values())
    found = metrics_of_output(user, output, {name: case[0] for name, case in cases.items()})
    assert found == {name: case[2] for name, case in cases.items() if case[2] is not None}


def test_patterns_may_use_all_of_perls_dialect(user):
    cases = {
        "words": (r"\w+ " * 12 + r"(\d+)", "a b c d e f g h i j k l 12", 12),
        "lazy": (r"(?:val|test).*?loss=(\S+)", "val loss=1 loss=2", 1),
        "behind": (r"(?<=top=)(\S+)", "top=3", 3),
        "again": (r"twice (\d) \1", "twice 4 4\ntwice 5 6", 4),
        "flagged": (r"(?i)ACC (\S+)", "acc 7", 7),
    }
    output = "\n".join(text for _, text, _ in cases.values())
    found = metrics_of_output(user, output, {name: case[0] for name, case in cases.items()})
    assert found == {name: case[2] for name, case in cases.items()}


def test_patterns_work_on_bytes(user):
    user.write("output", b"x\xff\xfey7")
    configure(user, "cat output", metrics={"bytes": r"x..y(\d)"})
    assert finished(user)[0]["metrics"] == {"bytes": 7}


def test_a_pattern_that_takes_too_much_work_is_told(user):
    output = "ab=1\n" + f"{'a' * 60} =!=2\n" * 5000 + "loss=3"
    found = metrics_of_output(user, output, {"slow": r"(?:\w+\s?)+=(\d)", "loss": r"loss=(\d)"})
    assert found == {"slow": 1, "loss": 3}
    assert "metric 'slow' took too much work" in user.stint("report", "--json").stderr


def test_grep_has_the_same_dialect_and_the_same_limit(user):
    for words in ("run 12", "rerun (x)", "a" * 60 + "!b"):
        user.finish(user.submit("--", "true", words))
    for pattern, ids in {
        r"RUN \d+": [1],
        r"\brun\b": [1],
        r"'r[[:alpha:]]{0,2} ": [1],
        r"x\)": [2],
        r"(re)+run \(": [2],
    }.items():
        assert [row["id"] for row in user.json("ls", "--grep", pattern)] == ids, pattern
    assert "too much work" in user.stint("ls", "--grep", "'(a{1,50}){1,50}b").stderr
    assert "too large" in user.refused("ls", "--grep", "((ab{999}){999}){999}")


def test_patterns_find_what_python_finds(user):
    atom = st.sampled_from([*"ab=: ", r"\.", r"\|", r"[\s=]", r"[^\d\]]", r"\D", "(?:a|b)", "{"])
    repeat = st.sampled_from(["", "", "?", "*", "+", "{2}", "{0,2}", "*?"])
    piece = st.tuples(atom, repeat).map("".join)
    prefixes = st.lists(st.lists(piece, min_size=1, max_size=3).map("".join), min_size=8)
    lines = st.lists(st.text("ab=: .|]{", max_size=4), min_size=20, max_size=40)

    @given(prefixes, lines)
    def check(prefixes, lines):
        lines = [f"{line}#{number}" for number, line in enumerate(lines)]
        patterns = {f"m{i}": rf"{prefix}#(\d+)" for i, prefix in enumerate(prefixes)}
        expected = {
            name: int(match[1])
            for name, pattern in patterns.items()
            for line in lines
            if (match := re.search(pattern, line))
        }
        assert metrics_of_output(user, "\n".join(lines), patterns) == expected

    check()


@pytest.mark.parametrize(
    "metrics, complaint",
    [
        (r"{loss: 'loss=\S+'}", "needs a group"),
        (r"{loss: 'loss=(\S+'}", "missing closing parenthesis"),
        (r"{loss: 'loss=([0-9)'}", "missing terminating ]"),
        (r"{loss: '(a)\'}", "\\ at end of pattern"),
        (r"{loss: '((a{999}){999}){999}'}", "too large"),
        (r"{loss: '([z-a])'}", "range out of order"),
        (r'{loss: "(a)\nb"}', "must be one line"),
        ("{loss: [a]}", "takes a pattern"),
        ("{-loss: '(a)'}", "needs a name"),
        ("[loss]", "names with patterns"),
    ],
)
def test_a_bad_pattern_is_refused_with_its_place(user, metrics, complaint):
    user.configure(f"tasks:\n  train:\n    run: 'true'\n    metrics: {metrics}\n")
    message = user.refused("submit", "train")
    assert complaint in message and "stint.yaml:4:" in message


def test_the_last_rank_is_read_when_the_first_does_not_report(user):
    script = 'echo "both=$RANK"; [ "$RANK" != 2 ] || echo last=5'
    configure(user, script, nproc_per_node=3, metrics={"both": "both=(.)", "last": "last=(.)"})
    assert finished(user)[0]["metrics"] == {"both": 0, "last": 5}


def test_a_value_from_long_before_the_end_is_found(user):
    script = """
        echo size=7; seq -f 'step %g' 300000
        { echo '{"once": 1}'; seq -f '{"step": %g}' 300000; } >>"$STINT_METRICS_FILE"
    """
    configure(user, script, metrics={"size": r"size=(\d+)"})
    assert finished(user)[0]["metrics"] == {"size": 7, "once": 1, "step": 300000}


def test_the_file_is_read_as_python_wrote_it(user):
    names = st.text('aN1 "\\:,{é\U0001f600\x1b', min_size=1, max_size=3)
    leaves = st.floats() | st.integers(-(2**53), 2**53) | st.none() | st.booleans()
    values = leaves | st.text('a"\\]}é\n', max_size=5) | st.lists(leaves | st.just("]"), max_size=2)
    flat = st.dictionaries(names, values, max_size=3)
    lines = st.dictionaries(names, values | flat, max_size=4)
    configure(user, 'cat lines >>"$STINT_METRICS_FILE"')

    def flatten(line, prefix=""):
        for name, value in line.items():
            if isinstance(value, dict):
                yield from flatten(value, f"{name}/")
            elif isinstance(value, float) and not math.isfinite(value):
                yield prefix + name, json.dumps(value)
            elif value is None or type(value) in (int, float, str):
                yield prefix + name, value

    @given(st.lists(st.tuples(lines, st.booleans(), st.integers(0, 60)), max_size=8))
    def check(cases):
        text = ""
        for line, is_ascii, torn_at in cases:
            torn = json.dumps({"torn": 1.5, **line})[:-1][:torn_at]
            text += f"{json.dumps(line, ensure_ascii=is_ascii)}\n{torn}\n"
        user.write("lines", text.encode())
        expected = {name: value for line, _, _ in cases for name, value in flatten(line)}
        found = finished(user)[0]["metrics"]
        assert found == pytest.approx(expected, rel=1e-15, abs=0)

    check()


def test_sorting_puts_nan_and_missing_last_both_ways(user):
    id = sweep(user, 'line="{\\"cost\\": {v}}"', "v=NaN,10,null,9,-Infinity", "same=1")
    for key, best in (("cost", [5, 4, 2]), ("-cost", [2, 4, 5])):
        assert [run["index"] for run in user.json("ls", id, "--sort", key)] == [*best, 1, 3]
    heading = table(user, id, "--sort", "cost")[0]
    assert "v" in heading and "same" not in heading
    assert "there are cost, v, same" in user.refused("ls", id, "--sort", "cots")
    assert "stint ls ID --sort cost" in user.refused("ls", "--sort", "cost")


def test_a_table_names_the_metrics_left_out_and_has_the_one_sorted_by(user):
    line = json.dumps({f"m{i}": i for i in range(10)})
    id = sweep(user, f"line='{line}'", "seed=1,2")
    assert "m9" not in table(user, id)[0]
    assert "4 more metrics: m6, m7, m8, m9;" in user.stint("ls", id).stderr
    assert "4 more metrics: m6, m7, m8, m9;" in user.stint("ls", id, "--watch").stdout
    assert "m9" in table(user, id, "--sort", "-m9")[0]


def test_means_count_completed_runs_and_own_up_to_the_rest(user):
    script = """
        loss=$(({lr} * 10 + {seed} * {seed}))
        [ {lr}{seed} = 22 ] && status=1; [ {lr}{seed} = 30 ] && loss=NaN
        line="{\\"loss\\": $loss}"
    """
    id = sweep(user, script.strip(), "lr=3,2,1", "seed=0..2")
    best, second, diverged = user.json("ls", id, "--mean-over", "seed", "--sort", "loss")
    assert (best["params"], best["runs"]) == ({"lr": "1"}, ["1.7", "1.8", "1.9"])
    assert best["metrics"]["loss"] == pytest.approx(statistics.mean([10, 11, 14]))
    spread = {"count": 3, "stdev": statistics.stdev([10, 11, 14]), "min": 10, "max": 14}
    assert best["spread"]["loss"] == pytest.approx(spread)
    assert (second["counted"], second["metrics"]) == (2, {"loss": 20.5})
    assert diverged["metrics"] == {"loss": "NaN"}
    assert table(user, "--mean-over", "seed", "--sort", "-loss") == [
        ["lr", "RUNS", "loss"],
        ["2", "2", "of", "3", "20.5", "±", "0.707"],
        ["1", "3", "11.6667", "±", "2.08"],
        ["3", "3", "NaN"],
    ]
    chosen = user.json("ls", id, "--mean-over", "seed", "--state", "completed,failed")
    assert chosen[1]["counted"] == 3
    assert [len(group["runs"]) for group in user.json("ls", id, "--mean-over", "lr,seed")] == [9]
    assert sheet(user, id, "--mean-over", "seed")[2]["loss_max"] == "14"
    assert "these runs have lr, seed" in user.refused("ls", id, "--mean-over", "sed")


def test_csv_has_every_value_and_no_formula(user):
    texts = ["=1+1", "+SUM(A1)", "-2+3", "@x", " =1", "-0.5", 'a "b";\nc']
    line = json.dumps({"loss": 0.1234567890123, "=head": "=cmd", "name": 3})
    id = sweep(user, f"line='{line}'", f"text={','.join(texts)}", "state=same")
    rows = sheet(user, id)
    assert [row["text"] for row in rows] == [f"'{text}" for text in texts[:5]] + texts[5:]
    expected = {
        "submission": "1",
        "index": "1",
        "state": "completed",
        "params.state": "same",
        "metrics.name": "3",
        "loss": "0.1234567890123",
        "'=head": "'=cmd",
    }
    assert {key: rows[0][key] for key in expected} == expected
    assert [(row["id"], row["completed"]) for row in sheet(user)] == [("1", "7")]
    assert "either --csv or --json" in user.refused("ls", "--csv", "--json")


def test_numbers_are_read_as_programs_print_them(user):
    cases = {
        "tensor(0.41)": 0.41,
        "tensor(0.41, device='cuda:0', grad_fn=<MseLossBackward0>)": 0.41,
        "tensor([-2.5e-3])": -0.0025,
        "tensor(nan)": "NaN",
        "np.float64(0.5),": 0.5,
        "Array(3., dtype=float32)": 3,
        "tf.Tensor(0.25, shape=(), dtype=float32)": 0.25,
        "'0.5',": 0.5,
        '"0.5"}': 0.5,
        "1,234.5": 1234.5,
        "-12,345,678": -12345678,
        "1_000": 1000,
        "\u22120.5": -0.5,
        "1.1k": 1100,
        "124M,": 124e6,
        "1.5B": 1.5e9,
        "12ms": 12,
        "3.5GB": 3.5,
        "76.5%": 76.5,
        "0.1234567890123456789": 0.1234567890123456789,
    }
    lines = "".join(f"m{i}={text}\n" for i, text in enumerate(cases))
    found = metrics_of_output(user, lines, {f"m{i}": rf"m{i}=(\S+)" for i in range(len(cases))})
    assert dict(zip(cases, found.values())) == cases
    assert user.run(1)["metric_notes"] == []


def test_what_is_not_one_number_is_told(user):
    cases = ["0,5", "0,125", "1,23", "00:12", "1h30m", "512B", "tensor([1., 2.])", "exp(2)", "None"]
    lines = "".join(f"m{i}={text}\n" for i, text in enumerate(cases))
    assert metrics_of_output(user, lines, {f"m{i}": rf"m{i}=(\S+)" for i in range(9)}) == {}
    for note, text in zip(user.run(1)["metric_notes"], cases, strict=True):
        assert f'found "{text.split()[0]}"' in note
    told = "metric 'm0' found \"0,5\""
    assert told in user.stint("ls", 1).stderr and told in user.stint("show", 1).stdout


FLOOD = """
    echo size=7; head -c 80M <(yes "$(printf %0999d 0)")
    echo '{"once": 1}' >>"$STINT_METRICS_FILE"
    head -c 80M <(yes "$(printf '{"list": [%0999d]}' 0)") >>"$STINT_METRICS_FILE"
"""


def test_a_value_is_kept_however_much_output_follows(user):
    configure(user, FLOOD, metrics={"size": r"size=(\d+)"})
    assert finished(user)[0]["metrics"] == {"size": 7, "once": 1}


def test_a_listing_has_what_a_live_run_printed_long_ago(anywhere):
    script = "echo size=7; seq 1000000; echo printed >~/done; sleep 600"
    configure(anywhere, script, metrics={"size": r"size=(\d+)"})
    anywhere.submit("train")
    wait_until((anywhere.home / "done").exists, "the output")
    wait_until(lambda: anywhere.run(1)["metrics"] == {"size": 7}, "the supervisor to read on")


def test_a_cursor_that_is_behind_does_not_bring_back_an_old_value(user):
    script = """
        cursor=${STINT_METRICS_FILE%/*}/metrics.cursor
        case $STINT_ATTEMPT in
        1) echo loss=3; exit 75 ;;
        2) cp "$cursor" ~/old; echo loss=2; exit 75 ;;
        3) cp ~/old "$cursor" ;;
        esac
    """
    configure(user, script, metrics={"loss": r"loss=(\S+)"})
    (run,) = finished(user)
    assert (run["state"], run["metrics"]) == ("completed", {"loss": 2})


def test_a_listed_job_shows_its_metrics_while_it_runs(user):
    job = {"run": "echo loss=2; sleep 600", "metrics": {"loss": r"loss=(\S+)"}}
    id = user.submit("--commands", "-", input=json.dumps(job))
    user.await_log(id, "loss=2\n")
    assert user.run(id)["metrics"] == {"loss": 2}
    assert user.json("report", id)["runs"][0]["curves"]["loss"]["y"] == [2]


def test_a_reused_run_has_the_metrics_of_the_one_that_did_the_work(user):
    train = {"run": "echo loss=3; echo loss=2", "metrics": {"loss": r"loss=(\S+)"}}
    test = {"run": "true", "needs": ["train"]}
    user.configure(json.dumps({"tasks": {"train": train, "test": test}}))
    user.stint("run", "test")
    for earlier in (1, 2):
        user.stint("run", "test", "--from", earlier)
        reused = user.json("report")["runs"][0]
        assert (reused["metrics"], reused["curves"]["loss"]["y"]) == ({"loss": 2}, [3, 2])
    shutil.rmtree(Path(user.run("1.1")["attempts"][0]["log"]).parent)
    assert user.run("3.1")["metrics"] == {"loss": 2}


def test_runs_that_are_ranked_differently_have_no_best(user):
    script = f'line="{{\\"loss\\": {{v}}, \\"acc\\": {{v}}}}"; {RECORD}'
    goals = ["--minimize=loss"] * 2 + ["--maximize=acc", "--maximize=loss", "--retries=0"]
    for goal, values in zip(goals, ["5,4", "3,6", "1,2", "1,2", "1,2"]):
        user.finish(user.submit(goal, f"v={values}", "--", "bash", "-c", script))

    def best(*ids):
        return [run["id"] for run in user.json("ls", *ids) if run.get("best")]

    assert best(1, 2) == ["2.1"] and best(3) == ["3.2"]
    assert best(1, 3) == best(3, 1) == best(1, 4) == best(1, 5) == []


def test_a_last_value_of_null_is_none_and_wins_nothing(user):
    script = f"""for loss in 0.$v ${{v/1/null}}; do line='{{"loss": '$loss}}; {RECORD}; done"""
    id = user.submit("--minimize=loss", "v=1..3", "--", "bash", "-c", script)
    user.finish(id)
    ranked = [(run["metrics"]["loss"], run.get("best")) for run in user.json("ls", id)]
    assert ranked == [(2, True), (3, None), (None, None)]


def test_a_number_in_quotes_is_read_and_broken_lines_are_counted(user):
    user.write("lines", '\ufeff{"Step": 4, "loss": "0.5"}\n{"loss": 1\n\n{\'loss\': 2}')
    configure(user, 'cat lines >>"$STINT_METRICS_FILE"')
    assert finished(user)[0]["metrics"] == {"Step": 4, "loss": 0.5}
    assert user.json("report")["runs"][0]["curves"]["loss"]["x"] == [4]
    told = "has 2 bad lines; the last is not one JSON object: {'loss': 2}"
    assert told in user.stint("ls", 1).stderr and told in user.stint("show", 1).stdout


def test_a_pattern_is_told_of_until_it_has_matched(user):
    configure(user, "[ $STINT_ATTEMPT = 2 ] && echo loss=1", metrics={"loss": r"loss=(\S+)"})
    finished(user)
    told = "the pattern of metric 'loss' has matched no line"
    assert told in user.stint("ls", 1).stderr and told in user.stint("show", 1).stdout
    user.stint("resume", 1, "--wait")
    assert user.run(1)["metric_notes"] == []


def test_early_stop_names_its_axis_where_no_pattern_finds_a_step(user):
    for patterns, is_told in ({}, True), ({"epoch": r"epoch (\d+)"}, False):
        configure(user, "true", metrics={"loss": r"loss=(\S+)", **patterns}, minimize="loss")
        said = user.stint("submit", "train", "--early-stop=500", "--dry-run").stderr
        assert ("early_stop counts the values of 'loss'" in said) == is_told


def test_a_metric_takes_up_the_steps_that_come_after_its_first_value(user):
    patterns = {"loss": r"loss=(\S+)", "step": r"step=(\d+)"}
    metrics_of_output(user, "loss=3\nstep=500 loss=2\n", patterns)
    curve = user.json("report")["runs"][0]["curves"]["loss"]
    assert (curve["x"][-1], curve["axis"]) == (500, "step")

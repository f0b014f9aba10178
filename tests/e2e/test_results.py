"""Getting results out: chosen rows and columns, the best step, tables to paste, whole curves."""

import csv
import html
import io
import json
import math
import random
import re
import statistics

import pytest
from support import tools
from support.user import PYTHON

# Validation is best at step 2, where the test score is not at its best. The rate is logged too.
TRAIN = """
    printf 'width: %s\\nloss: mse\\nid: 7\\noptim: {decay: 1.0e-05}\\n' $((lr * 64)) >hparams.yaml
    head -c $((lr * 100))K /dev/zero >model.bin
    for step in 1 2 3; do
        echo "{\\"step\\": $step, \\"lr\\": 0, \\"val/loss\\": $((lr + (step - 2) ** 2))}"
        echo "{\\"step\\": $step, \\"test/acc\\": 0.$lr$step$seed, \\"loss\\": $step}"
    done >>"$STINT_METRICS_FILE"
    echo '{"step": 4, "final": 1}' >>"$STINT_METRICS_FILE"
    exit ${code:-0}
"""
HOSTILE = ["[a]*b* _c_", "*`d` <b>e|f</b> &amp;", "\\input{x} 5% #$~^", "--é λ 模", '"q" \\']


def sweep(user, *words):
    user.write("train.sh", TRAIN)
    id = user.stint("submit", *words, "--", "bash", "train.sh").stdout.strip()
    user.finish(id)
    return id


@pytest.fixture
def lab(user):
    user.configure("tasks: {}")
    sweep(user, "lr=1,2", "seed=1,2,3")
    return user


def sheet(user, *words):
    return list(csv.DictReader(io.StringIO(user.stint(*words, "--csv").stdout)))


def cells(text):
    return [[c.strip() for c in re.split(r"(?<!\\)\|", line)[1:-1]] for line in text.splitlines()]


def ids(user, *words):
    return [run["id"] for run in user.json("ls", *words)]


def test_the_table_for_the_paper_has_the_test_score_at_the_best_validation(lab):
    words = ("ls", 1, "--at", "min:val/loss", "--mean-over", "seed", "--sort", "-test/acc")
    chosen = (*words, "--columns", "lr,width,test/acc")
    heading, rule, *rows = cells(lab.stint(*chosen, "--markdown").stdout)
    assert heading == ["lr", "width", "test/acc"] and rule[2].endswith("-:")
    assert rows == [["2", "128", "0.222 ± 0.001"], ["1", "64", "0.122 ± 0.001"]]
    latex = lab.stint(*chosen, "--latex", "--digits", "4").stdout
    assert re.search(r"^2 +& 128 +& 0.2220 \$\\pm\$ 0.0010 \\\\$", latex, re.M)
    first = sheet(lab, *chosen)[0]
    assert float(first["test/acc_stdev"]) == pytest.approx(statistics.stdev([0.221, 0.222, 0.223]))
    usual = cells(lab.stint(*words, "--markdown").stdout)
    assert usual[0][:3] == ["lr", "runs", "test/acc"] and usual[2][:2] == ["2", "3"]


def test_a_metric_of_another_step_never_stands_in(lab):
    listed = lab.stint("ls", "1.1", "--at", "min:val/loss", "--json")
    (run,) = json.loads(listed.stdout)
    expected = {"step": 2, "lr": 0, "val/loss": 1, "test/acc": 0.121, "loss": 2, "final": None}
    assert run["metrics"] == expected and "not reported at the best step: final" in listed.stderr
    assert ids(lab, 1, "--at", "max:test/acc", "--where", "test/acc>0.232") == ["1.6"]
    assert "did you mean 'val/loss'" in lab.refused("ls", 1, "--at", "min:val_loss")
    assert "min:METRIC" in lab.refused("ls", 1, "--at", "val/loss")
    lab.stint("gc", "1.1")
    listed = lab.stint("ls", 1, "--at", "min:val/loss", "--mean-over", "seed")
    assert "(of 2)" in listed.stdout and "no best step is known for 1.1:" in listed.stderr
    gone = lab.stint("metrics", "1.1", "--json")
    assert json.loads(gone.stdout) == [] and "are gone" in gone.stderr


def test_the_best_step_is_the_one_that_a_plain_reading_finds(user):
    dice = random.Random(5)
    curves = [[(dice.randrange(9), dice.random()) for _ in range(40)] for _ in range(4)]
    for n, curve in enumerate(curves):
        lines = [json.dumps({"epoch": i, "v": v, "t": t}) for i, (v, t) in enumerate(curve)]
        user.write(f"{n}.txt", "\n".join(lines) + '\n{"epoch": 40, "v": NaN, "t": 2}\n')
    user.finish(user.submit("n=0..3", "--", "sh", "-c", "cat {n}.txt >$STINT_METRICS_FILE"))
    for word, best in (("min", min), ("max", max)):
        found = [run["metrics"]["t"] for run in user.json("ls", 1, "--at", f"{word}:v")]
        assert found == [best(curve, key=lambda pair: pair[0])[1] for curve in curves]


def test_where_takes_parameters_config_metrics_and_fields(lab):
    for condition, expected in {
        "lr>1": "456",
        "metrics.lr>0": "",
        "lr<=1e0, seed != 2": "13",
        "seed=1,3,lr=2": "46",
        "width=64": "123",
        "optim.decay=1e-5,seed=1": "14",
        "loss>2,config.loss=mse,seed=2": "25",
        "min:val/loss<2": "123",
        "size>150K": "456",
        "time<1h,id=1.2": "2",
    }.items():
        assert ids(lab, 1, "--where", condition) == [f"1.{i}" for i in expected], condition
    assert ids(lab, 1, "--where", "lr=1", "--where", "seed=2") == ["1.2"]
    for condition, message in {
        "": "is empty",
        "lr": "is no condition",
        "lr<": "is missing",
        "lr<fast": "take a number",
        "lr>1 and seed<2": "put a comma",
        "lr=9,sed=1": "did you mean 'seed'",
        "size>100": "takes a unit",
        "config.loss<1": "values such as 'mse'",
    }.items():
        for command in ("ls", "gc"):
            assert message in lab.refused(command, 1, "--where", condition), condition


def test_where_goes_wherever_a_tag_does(lab):
    sweep(lab, "lr=3", "seed=1")
    assert ids(lab, "--where", "lr=3") == [2]
    assert ids(lab, "--where", "lr>1,seed=1", "--runs") == ["1.4", "2.1"]
    assert lab.stint("path", "--where", "width>128", "--id").stdout == "2.1\n"
    assert len(lab.json("report", "--where", "seed=1")["runs"]) == 3
    assert {row["run"] for row in lab.json("metrics", "--where", "lr=3")} == {"2.1"}
    assert lab.json("gc", "--where", "test/acc<0.133")["runs"] == ["1.1-2"]
    assert [run["size"] > 0 for run in lab.json("ls", "1.2-3", "--columns", "size")] == [0, 1]


def test_columns_are_those_that_were_asked_for(lab):
    words = ("ls", 1, "--columns", "seed, width,metrics.lr,min:val/loss,size", "--sort", "-size")
    heading, first, *_ = lab.stint(*words).stdout.splitlines()
    assert heading.split() == ["RUN", "seed", "width", "metrics.lr", "min:val/loss", "size"]
    assert re.fullmatch(r"1\.[456] +\d +128 +0 +2 +2\d\dK", first)
    assert 200 << 10 < int(sheet(lab, *words)[0]["size"]) < 300 << 10
    means = lab.stint(*words[:3], "size", "--mean-over", "seed").stdout
    assert re.search(r"2\d\dK ± \d+B +3", means)
    assert sheet(lab, "ls", 1)[0]["config.optim.decay"] == lab.runs(1)[0]["config"]["optim.decay"]
    assert "did you mean 'width'" in lab.refused("ls", 1, "--columns", "lr,widht")
    assert "commas between" in lab.refused("ls", 1, "--columns", "lr,")
    assert "either" in lab.refused("ls", 1, "--latex", "--markdown")
    assert lab.stint("ls", 1, "--watch", "--columns", "width").stdout.split()[-2:] == ["1.6", "128"]


def test_a_pasted_table_does_not_hide_that_runs_failed(user):
    sweep(user, "lr=1", "seed=1", "code=0,3")
    words = ("ls", 1, "--markdown", "--columns", "lr,loss")
    assert "1 of these runs did not complete" in user.stint(*words).stderr
    assert "leave out 1 run " in user.stint(*words, "--mean-over", "code").stderr
    assert cells(user.stint(*words[:3]).stdout)[3][:2] == ["1.2", "failed"]


def hostile_table(user, form):
    user.configure(json.dumps({"tasks": {"t": {"run": ["true"], "params": {"a_b": HOSTILE}}}}))
    user.finish(user.submit("t"))
    return user.stint("ls", "--columns", "a_b,state", form).stdout


def test_text_stays_text_in_markdown(user):
    table = hostile_table(user, "--markdown")
    page = user.command("cmark-gfm", "-e", "table", "-e", "strikethrough", input=table).stdout
    assert [html.unescape(cell) for cell in re.findall("<td>([^<]*)</td>", page)[::2]] == HOSTILE


@pytest.mark.exhaustive
@pytest.mark.parametrize("packages", ["", r"\usepackage{booktabs}\usepackage[T1]{fontenc}"])
def test_latex_compiles(lab, packages):
    lab.write("means.tex", lab.stint("ls", 1, "--mean-over", "seed", "--latex").stdout)
    lab.write("texts.tex", hostile_table(lab, "--latex"))
    body = r"\begin{document}\input{means}\par\input{texts}\end{document}"
    lab.write("paper.tex", r"\documentclass{article}" + packages + body)
    lab.command("pdflatex", "-no-shell-escape", "-halt-on-error", "paper.tex")
    assert "Missing character" not in (lab.project / "paper.log").read_text("latin-1")


@pytest.fixture
def long_curves(user):
    program = """
        import math, os
        with open(os.environ["STINT_METRICS_FILE"], "w") as out:
            for step in range(60000 if os.environ["n"] == "1" else 2):
                print('{"step": %d, "loss": %r}' % (step, math.sin(step)), file=out)
            print('{"step": 1e9, "=a,b": NaN}', file=out)
    """
    user.write("train.py", program)
    user.finish(user.submit("n=1..10", "--", PYTHON, "-S", "train.py"))
    return user


def test_metrics_has_every_value_and_a_report_says_that_it_has_not(long_curves):
    user = long_curves
    *values, last = user.json("metrics", "1.1")
    assert [(v["step"], v["value"]) for v in values] == [(i, math.sin(i)) for i in range(60000)]
    assert last == dict(run="1.1", attempt=1, step=10**9, time=None, name="=a,b", value="NaN")
    rows = sheet(user, "metrics", 1, "--columns", "n")
    assert list(rows[0]) == ["run", "attempt", "step", "time", "name", "value", "n"]
    assert [float(row["value"]) for row in rows[:60000]] == [v["value"] for v in values]
    assert len({float(row["run"]) for row in rows}) == 10 and rows[-1]["name"] == "'=a,b"
    assert ids(user, rows[0]["run"]) == ["1.1"]
    table = user.stint("metrics", "1.2").stdout
    assert table.split()[-5:] == ["1.2", "1", "1000000000", "=a,b", "NaN"]
    report = user.stint("report", "1.1-2", "--json")
    long, short = (run["curves"]["loss"] for run in json.loads(report.stdout)["runs"])
    assert long["thinned_from"] == 60000 and "stint metrics" in report.stderr
    assert "thinned_from" not in short and short["y"] == [0, math.sin(1)]


@pytest.mark.exhaustive
def test_pandas_reads_the_curves(long_curves):
    readers = {"--csv": "read_csv(stdin)", "--json": "read_json(stdin, dtype={'run': str})"}
    python = tools.trackers() / "bin/python"
    for form, reader in readers.items():
        program = f"from sys import stdin; import pandas; t = pandas.{reader}"
        check = "; print(t.run.nunique(), len(t), t.value.dtype, t.value.isna().sum())"
        text = long_curves.stint("metrics", 1, form).stdout
        said = long_curves.command(python, "-c", program + check, input=text)
        assert said.stdout.split() == ["10", "60028", "float64", "10"]


def test_a_host_gives_the_same_tables(me, box):
    id = sweep(me, "lr=1,2", "seed=1,2,3")
    words = ("--at", "min:val/loss", "--where", "width>64,size>1K", "--mean-over", "seed")
    columns = ("--columns", "lr,width,test/acc,max:loss,size", "--markdown")
    (row,) = cells(me.stint("ls", id, *words, *columns).stdout)[2:]
    assert row[:4] == ["2", "128", "0.222 ± 0.001", "3 ± 0"] and re.match(r"2\d\dK ±", row[4])
    assert ids(me, id, "--sort", "-size")[0] in [f"{id}.{i}" for i in (4, 5, 6)]
    assert ids(me, "--where", "lr=2") == [id] and ids(me, "--where", "lr=3") == []
    assert "did you mean" in me.stint("ls", id, "--where", "sed=1", status=2).stderr
    assert "did you mean" in me.stint("ls", id, "--at", "min:los", status=2).stderr
    values = sheet(me, "metrics", "--columns", "width")
    assert len(values) == 6 * 13 and (values[0]["run"], values[0]["width"]) == (f"{id}.1", "64")

"""What people already have: W&B's sweep files, Hydra's Optuna space, and tables of points."""

import json
import math
import shlex

import pytest
from support.tools import trackers

OFFLINE = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "WANDB_SILENT": "true"}


def planned(user, *words):
    return user.json("submit", "--dry-run", *words)


def commands(user, *words):
    return [shlex.split(run["command"]) for run in planned(user, *words)]


def points(user, *words):
    return [run["params"] for run in planned(user, *words)]


def space(user, *words):
    return planned(user, *words)[0]["settings"]["params"]


def sweep(user, **keys):
    """JSON is YAML too."""
    usual = {"program": "train.py", "method": "grid", "parameters": {"lr": {"values": [1, 2]}}}
    user.write("sweep.yaml", json.dumps({k: v for k, v in (usual | keys).items() if v is not None}))
    return "sweep.yaml"


VALUES = """
    program: train.py
    method: random
    run_cap: 1
    project: a $b
    metric: {name: val/loss, goal: minimize}
    parameters:
      lr: {value: 1e-5}
      steps: {value: 1e5}
      scale: {value: 2.0}
      amp: {value: yes}
      slow: {value: false}
      ckpt: {value: null}
      version: {value: "10"}
      words: {value: "it's a, b: \\"é😀\\"\\n"}
      dims: {values: [[64, 0.5, a]]}
      model.depth: {value: 3}
      opt:
        parameters:
          name: {value: adam}
          inner: {parameters: {decay: {distribution: log_uniform_values, min: 1e-7, max: 1e-5}}}
"""


def test_the_real_client_gets_the_values_and_the_command_is_the_agents(user):
    user.write("sweep.yaml", VALUES)
    user.write(
        "train.py",
        """
        import json, sys, wandb
        from wandb.sdk.launch.sweeps.utils import create_sweep_command_args
        quiet = wandb.Settings(x_disable_stats=True, x_disable_meta=True, console="off")
        run = wandb.init(config={"lr": 9, "own": 1}, settings=quiet)
        config = dict(run.config)
        swept = {key: {"value": value} for key, value in config.items() if key != "own"}
        assert sorted(sys.argv[1:]) == sorted(create_sweep_command_args({"args": swept})["args"])
        print(json.dumps([config, run.project]))
        run.log({"val/loss": 0.25})
        run.finish()
        """,
    )
    user.commit()
    env = OFFLINE | {"PATH": f"{trackers()}/bin:{user.env['PATH']}"}
    (run,) = user.finish(user.submit("sweep.yaml", env=env))
    assert run["state"] == "completed", user.logs(1)
    config, project = json.loads(user.output(1))
    decay = float(run["params"]["opt.inner.decay"])
    assert 1e-7 <= decay <= 1e-5 and project == "a $b" and run["minimize"] == "val/loss"
    expected = {
        "lr": 1e-5, "steps": 100000, "scale": 2.0, "amp": True, "slow": False, "ckpt": None,
        "version": "10", "words": 'it\'s a, b: "é😀"\n', "dims": [64, 0.5, "a"], "model.depth": 3,
        "opt": {"name": "adam", "inner": {"decay": decay}}, "own": 1,
    }  # fmt: skip
    assert json.dumps(config, sort_keys=True) == json.dumps(expected, sort_keys=True)


@pytest.mark.parametrize(
    ("macro", "words"),
    [
        ("args", "--lr=0.1 --amp=True --slow=False"),
        ("args_no_hyphens", "lr=0.1 amp=True slow=False"),
        ("args_no_equals", "--lr 0.1 --amp True --slow False"),
        ("args_no_boolean_flags", "--lr=0.1 --amp"),
        ("args_append_hydra", "+lr=0.1 +amp=True +slow=False"),
        ("args_override_hydra", "++lr=0.1 ++amp=True ++slow=False"),
        ("args_json", """'{"lr": 0.1, "amp": true, "slow": false}'"""),
    ],
)
def test_each_macro_stands_for_its_words(user, macro, words):
    values = {"lr": {"value": 0.1}, "amp": {"value": True}, "slow": {"value": False}}
    command = ["${env}", "${interpreter}", "${program}", f"${{{macro}}}", 5]
    found = commands(user, sweep(user, parameters=values, command=command), "--", "more")
    assert found == [["python", "train.py", *shlex.split(words), "5", "more"]]


def test_a_sweep_takes_flags_and_can_be_extended_and_rerun(user):
    user.write("show.sh", 'echo "$(cat "$1") $2 $FROM_ENV"')
    command = ["${env}", "FROM_ENV=e", "sh", "show.sh", "${args_json_file}", "<${envvar:WHO}>"]
    path = sweep(user, command=command, name="first", description="two\nlines")
    user.commit()
    user.env["WHO"] = "me"
    runs = user.finish(user.submit(path, "seed=7", "-t", "5m"))
    assert [run["name"] for run in runs] == ["first"] * 2
    assert user.output("1.2") == '{"lr": 2, "seed": 7} <me> e\n'
    user.finish(user.stint("extend", 1, "lr=0.5").stdout.strip())
    assert user.output("1.3") == '{"lr": 0.5, "seed": 7} <me> e\n'
    user.finish(user.stint("rerun", "1.1").stdout.strip())
    assert user.output("2") == '{"lr": 1, "seed": 7} <me> e\n'
    assert "lr" not in user.stint("diff", 1).stdout


def test_every_distribution_has_its_equal(user):
    log = {"min": math.log(1e-4), "max": math.log(100)}
    pairs = [
        ({"min": 1, "max": 5}, "randint(1,5)"),
        ({"min": 1, "max": 5.0}, "uniform(1,5)"),
        ({"distribution": "uniform", "min": 0, "max": 1}, "uniform(0,1)"),
        ({"distribution": "q_uniform", "min": 0, "max": 9}, "quniform(0,9,1)"),
        ({"distribution": "log_uniform", **log}, "loguniform(0.0001,100)"),
        ({"distribution": "q_log_uniform", **log, "q": 2}, "qloguniform(0.0001,100,2)"),
        ({"distribution": "inv_log_uniform", **log}, "loguniform(0.01,10000)"),
        ({"distribution": "log_uniform_values", "min": 1, "max": 9}, "loguniform(1,9)"),
        ({"distribution": "inv_log_uniform_values", "min": 1, "max": 9}, "loguniform(1,9)"),
        (
            {"distribution": "q_log_uniform_values", "min": 8, "max": 64, "q": 8},
            "qloguniform(8,64,8)",
        ),
        ({"distribution": "normal"}, "normal(0,1)"),
        ({"distribution": "q_normal", "mu": 5, "sigma": 2, "q": 0.5}, "qnormal(5,2,0.5)"),
        ({"distribution": "log_normal", "mu": -3}, "lognormal(-3,1)"),
        ({"distribution": "q_log_normal", "sigma": 2}, "qlognormal(0,2,1)"),
        ({"distribution": "beta", "a": 2}, "beta(2,1)"),
        ({"distribution": "q_beta", "b": 3, "q": 0.1}, "qbeta(1,3,0.1)"),
        ({"values": ["a", [1, 2]], "probabilities": [0.9, 0.1]}, "weighted(a:0.9,[1, 2]:0.1)"),
        ({"distribution": "constant", "value": "0..3,4"}, "0..3,4"),
    ]  # fmt: skip
    parameters = {f"p{i}": theirs for i, (theirs, _) in enumerate(pairs)}
    path = sweep(
        user, method="bayes", metric={"name": "m", "goal": "maximize"}, parameters=parameters
    )
    runs = planned(user, path, "--samples", 3)
    settings = runs[0]["settings"]
    assert [items[0] for items in settings["params"].values()] == [ours for _, ours in pairs]
    assert (len(runs), settings["sampler"], settings["maximize"]) == (3, "bayes", "m")


def test_a_grid_lists_its_ranges_and_keeps_to_run_cap(user):
    steps = {"distribution": "q_uniform", "min": 0.1, "max": 0.4, "q": 0.1}
    parameters = {"n": {"min": -1, "max": 0}, "q": steps}
    grid = [{"n": n, "q": q} for n in ("-1", "0") for q in ("0.1", "0.2", "0.3")]
    assert points(user, sweep(user, parameters=parameters, run_cap=6)) == grid
    path = sweep(user, parameters=parameters, run_cap=4, program=None)
    drawn = [run["params"] for run in user.finish(user.submit(path, "--", "true"))]
    assert len([point for point in grid if point in drawn]) == len(drawn) == 4


def hyperband(**keys):
    return {"metric": {"name": "loss"}, "early_terminate": {"type": "hyperband", **keys}}


@pytest.mark.parametrize(
    ("keys", "ours"),
    [
        ({"min_iter": 3}, "count:3,9,..."),
        ({"min_iter": 2, "eta": 1.5}, "count:2,3,..."),
        ({"max_iter": 27, "s": 2}, "count:3,9"),
        ({"max_iter": 27, "s": 1}, "count:9,27"),
        ({"max_iter": 20, "s": 9, "eta": 2}, "count:2,4,8,16"),
    ],
)
def test_hyperbands_bands_are_where_runs_are_compared(user, keys, ours):
    assert planned(user, sweep(user, **hyperband(**keys)))[0]["settings"]["early_stop"] == ours


def test_early_terminate_stops_the_run_that_is_behind(user):
    user.write("train.sh", "echo $1; [ $1 = lr=1 ] && echo $1 || exec sleep 60")
    path = sweep(user, command=["sh", "train.sh", "${args_no_hyphens}"], **hyperband(min_iter=1))
    user.commit()
    runs = user.finish(
        user.submit(path, "--max-parallel", 1, "--warn", "1s", "--metrics", "loss=lr=(.)")
    )
    assert [run["state"] for run in runs] == ["completed", "stopped"]


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"job": "x"}, "'job'"),
        ({"metrc": {}}, "did you mean 'metric'"),
        ({"method": None}, "no 'method'"),
        ({"method": "custom"}, "method: custom"),
        ({"method": "random"}, "--samples N"),
        ({"method": "bayes", "run_cap": 2}, "learns from a metric"),
        ({"run_cap": 0}, "run_cap"),
        ({"metric": {"name": "m", "target": 1}}, "'target'"),
        ({"metric": {"name": "m", "impute": "best"}}, "impute: best"),
        ({"metric": {"name": "m", "goal": "least"}}, "goal: least"),
        ({"early_terminate": {"type": "envelope"}}, "type: envelope"),
        (hyperband(max_iter=27), "max_iter and s"),
        (hyperband(min_iter=1, eta=1), "above 1"),
        (hyperband(min_iter=1, eta=2.5), "eta: 2.5"),
        (hyperband(min_iter=1) | {"metric": None}, "by a metric"),
        ({"command": ["x", "${arguments}"]}, "${arguments}"),
        ({"program": None}, "no program"),
        ({"parameters": {"a": 1}}, "'a' needs a value"),
        ({"parameters": {"a": {"min": 1}}}, "'a' needs a value"),
        ({"parameters": {"a": {"min": 1, "max": 3, "q": 2}}}, "'q' in a"),
        ({"parameters": {"a": {"min": 3, "max": 1}}}, "first bound below"),
        ({"parameters": {"a": {"min": 0.1, "max": 1}}}, "a grid cannot list a uniform"),
        ({"parameters": {"a": {"distribution": "loguniform"}}}, "did you mean 'log_uniform'"),
        ({"parameters": {"a": {"values": [1, "1"]}}}, "both read 1"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(user, keys, named):
    message = user.refused("submit", sweep(user, **keys))
    assert named in message and "sweep.yaml" in message


@pytest.mark.parametrize("form", ["hydra", "flags"])
def test_hydras_optuna_space_is_drawn_from(user, form):
    pairs = [
        ("interval(0,0.5)", ["uniform(0,0.5)"]),
        ("tag(log, interval(1e-5, 0.1))", ["loguniform(1e-05,0.1)"]),
        ("int(interval(start=2,end=8))", ["randint(2,8)"]),
        ("tag(log,int(interval(8,512)))", ["lograndint(8,512)"]),
        ("int(tag(log,interval(8,512)))", ["lograndint(8,512)"]),
        ("choice(adam, sgd)", ["adam", "sgd"]),
        ("range(1,5)", [[1, 4, 0]]),
        ("range(16,129,16)", ["randint(16,128,16)"]),
        ("range(0,1,0.25)", ["uniform(0,0.75,0.25)"]),
    ]
    words = [f"p{i}={theirs}" for i, (theirs, _) in enumerate(pairs)]
    found = space(user, "--samples", 2, "--pass-as", form, *words, "--", "x")
    assert list(found.values()) == [ours for _, ours in pairs]


def test_an_interval_in_a_task_gives_the_program_numbers(user):
    user.configure("tasks: {t: {run: echo $n, samples: 3, params: {n: 'int(interval(2,4))'}}}")
    user.finish(user.submit("t"))
    assert sorted(user.output(f"1.{i}") for i in (1, 2, 3)) == ["2\n", "3\n", "4\n"]


TABLE = 'opt,lr,dims\nsgd,0.1,"[1,2]"\nadam,1.5,\n'
ROWS = [{"opt": "sgd", "lr": "0.1", "dims": "[1,2]"}, {"opt": "adam", "lr": "1.5"}]


@pytest.mark.parametrize(
    "saved",
    [
        TABLE.encode(),
        TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        "opt\tlr\tdims\r\nsgd\t0.1\t[1,2]\r\nadam\t1.5\t\r\n".encode("utf-16"),
        b"sep=;\nopt;lr;dims\nsgd;0,1;[1,2]\nadam;1,5;\n",
        b'My points,,,\n,,,\n,opt , lr,dims,\n,sgd, 0.1 , "[1,2]",\n\n,"adam",1.5,,\n,,,\n',
    ],
)
def test_a_table_gives_a_run_for_each_row_however_it_was_saved(user, saved):
    user.write("points.csv", saved)
    assert points(user, "--cases", "points.csv", "--pass-as=flags", "--", "x") == ROWS


@pytest.mark.parametrize(
    ("saved", "named"),
    [
        (b"a,b\n", "a row for each case"),
        (b"learning rate,b\n1,2\n", "points.csv:1: 'learning rate' cannot name"),
        (b"a,a\n1,2\n", "two columns"),
        (b",a,b\n0,1,2\n", "column 1, which has no name"),
        (b"a,b\n1,2\n0,1,2\n", "points.csv:3: '2' is in column 3"),
        (b"a,b\n1,2\nThe end\n", "ends before the column 'b'"),
        (b"a,b\n1,2\na,b\n", "names are repeated"),
        (b'a,b\n"1,000",2\n', "1,000 can be read in several ways"),
        (b"a;b\n0,1;1.000\n", "1.000 can be read in several ways"),
        (b"a,b\n#DIV/0!,2\n", "formula"),
        (b'a,b\n"1,2\n', "never closed"),
        (b"a,b\ncaf\xe9,2\n", "not UTF-8"),
        (b"PK\3\4\0\0", "save it as CSV"),
        (b"a\n" + b"1\n" * 20000, "at most 10000 rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_that_is_unclear_is_refused(user, saved, named):
    user.write("points.csv", saved)
    assert named in user.refused("submit", "--cases", "points.csv", "--", "x")


def test_rows_are_crossed_with_parameters_and_reach_the_task_that_has_them(user):
    user.configure(
        """
        tasks:
          train: {run: [echo, "{opt}", "{lr}"], params: {opt: a, lr: 9, seed: 0}}
          eval: {run: [echo, eval], needs: [train]}
    """
    )
    user.write("points.csv", 'opt,lr\nsgd,"0\\,1"\nadam,\n')
    trains = [["echo", "sgd", "0,1"], ["echo", "adam", "9"]]
    assert commands(user, "eval", "--cases", "points.csv") == trains + [["echo", "eval"]] * 2
    assert len(commands(user, "train", "--cases", "points.csv", "seed=0..2")) == 6
    assert commands(user, "train", "--cases", "opt=sgd", "--cases", "opt=adam")[1] == trains[1]
    in_yaml = ["--settings", '{"cases": "points.csv"}']
    assert "as --cases points.csv" in user.refused("submit", "train", *in_yaml)
    user.write("typo.csv", "opt,lrr\na,1\n")
    assert "did you mean 'lr'" in user.refused("submit", "train", "--cases", "typo.csv")
    user.finish(user.submit("train", "--cases", "points.csv"))
    user.finish(user.stint("rerun", "1.1").stdout.strip())
    assert user.output(2) == "sgd 0,1\n"

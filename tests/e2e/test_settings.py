"""stint.yaml, flags, sweeps and job lists: what they mean, and how bad ones are refused."""

import itertools
import json
import os
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.user import PYTHON

ARGUMENTS = st.lists(st.binary(max_size=12).filter(lambda word: b"\0" not in word), max_size=5)
AWKWARD = [
    "a b",
    "",
    "'",
    '"',
    "$HOME",
    "`id`",
    ";",
    "a,b",
    "x\ny",
    "\\",
    "%j",
    "\udcff",
    "\uf7ff",
    "{other}",
]


def planned(user, *words, **options):
    return json.loads(user.stint("submit", "--dry-run", "--json", *words, **options).stdout)


def values(user, *words):
    return [tuple(run["params"].values()) for run in planned(user, *words, "--", "true")]


@pytest.mark.parametrize(
    "words, expected",
    [
        (["a=1,2", "b=x,y"], [("1", "x"), ("1", "y"), ("2", "x"), ("2", "y")]),
        (["a=-1..1,9"], [("-1",), ("0",), ("1",), ("9",)]),
        (["a=08..10"], [("08",), ("09",), ("10",)]),
        (["a=2..1"], [("2",), ("1",)]),
        (["a=[1,2],(3,{4,5}),x\\,y"], [("[1,2]",), ("(3,{4,5})",), ("x,y",)]),
        (["a=../data,1e-3,no,"], [("../data",), ("1e-3",), ("no",), ("",)]),
        (["a=1,2", "s=7", "b=x,y", "--zip", "a,b"], [("1", "7", "x"), ("2", "7", "y")]),
    ],
)
def test_sweeps_expand_with_the_last_parameter_fastest(user, words, expected):
    assert values(user, *words) == expected


@given(st.lists(st.integers(1, 4), min_size=1, max_size=4), st.data())
def test_a_sweep_is_the_product_of_its_axes_with_zipped_ones_together(user, sizes, data):
    zipped = [at for at, size in enumerate(sizes) if size == sizes[0] and data.draw(st.booleans())]
    words = [f"p{at}=1..{size}" for at, size in enumerate(sizes)]
    words += [f"--zip=p{at}" for at in zipped]
    grid = itertools.product(*[[str(n + 1) for n in range(size)] for size in sizes])
    assert values(user, *words) == [p for p in grid if len({p[at] for at in zipped}) <= 1]


def test_arguments_and_parameters_arrive_byte_for_byte(anywhere):
    user = anywhere
    show = "import json, os, sys; print(json.dumps([os.environ['p'], *sys.argv[1:]]))"
    user.write("show.py", show)
    user.configure(f"tasks: {{show: {{run: '{PYTHON} show.py # why', params: {{p: 1}}}}}}")
    value = "$(touch pwned) `id` '\"; \udcff\n#SBATCH --hold"
    user.stint("run", f"p={value}", "--", PYTHON, "show.py", *AWKWARD, "<{p}>")
    user.stint("run", "show", f"p={value}", "--", *AWKWARD, "<{p}>")
    user.stint("rerun", 2, "--wait")
    for id in (1, 2, 3):
        assert json.loads(user.output(id)) == [value, *AWKWARD, f"<{value}>"]


@settings(max_examples=15)
@given(ARGUMENTS)
def test_any_bytes_survive_the_store(user, words):
    result = user.stint("run", "--", "printf", "%s\\0", "first", *words)
    assert os.fsencode(result.stdout).replace(b"\n", b"").split(b"\0")[1:-1] == [
        word.replace(b"\n", b"").replace(b"\r", b"") for word in words
    ]


def test_a_task_can_place_its_extra_arguments(user):
    user.configure("tasks: {text: 'echo \"$@\" end', words: [echo, $@, end]}")
    for task in ("text", "words"):
        assert user.stint("run", task, "--", "a", "b").stdout == "a b end\n"
        assert user.stint("run", task).stdout == "end\n"


def test_later_layers_win(user):
    user.write(
        user.home / ".config/stint/config.yaml",
        "profiles: {mine: {backend: local, time: 2h, qos: low, env: {B: profile, C: profile}}}",
    )
    user.configure(
        """
        x-common: &common {mem: 1G, gpus: 0}
        defaults: {<<: *common, time: 1h, account: a, env: {A: defaults, B: defaults}, setup: [x]}
        tasks:
          train: {run: 'true', qos: no, mem_per_cpu: 2G, env: {C: task, D: task}, setup: [y]}
        """
    )
    (run,) = planned(user, "train", "-P", "mine", "-e", "D=flag", "--gres", "gpu:0")
    assert run["settings"] == {
        **{"time": "2h", "account": "a", "qos": "no", "mem_per_cpu": "2G", "gres": "gpu:0"},
        **{"env": {"A": "defaults", "B": "profile", "C": "task", "D": "flag"}, "setup": ["y"]},
        **{"job_name": "train", "profile": "mine", "backend": "local", "run": "true", "args": []},
    }


def test_the_profile_is_chosen_in_the_documented_order(user):
    profiles = "profiles: {a: &l {backend: local}, b: *l, c: *l, d: *l}\ndefaults: {profile: d}\n"
    user.configure(profiles + "tasks: {own: {run: x, profile: b}, plain: x}")

    def chosen(*words, variable=None):
        return planned(user, *words, env={"STINT_PROFILE": variable})[0]["settings"]["profile"]

    assert chosen("own", "-Pa", variable="c") == "a"
    assert chosen("own", variable="c") == "b"
    assert chosen("plain", variable="c") == "c"
    assert chosen("plain") == "d"
    user.configure("")
    environment = {"STINT_PROFILE": None, "PATH": str(user.bin)}
    assert planned(user, "--", "x", env=environment)[0]["settings"]["profile"] == "local"


def test_yaml_values_stay_as_typed(user):
    user.configure(
        """
        tasks:
          t: {run: x, time: 24:00:00, params: {a: 1e-3, b: no, c: 010, d: "x, y", e: [1.0, 'p,q']}}
        """
    )
    runs = planned(user, "t")
    assert runs[0]["settings"]["time"] == "24:00:00"
    assert [list(run["params"].values()) for run in runs] == [
        ["1e-3", "no", "010", "x, y", last] for last in ("1.0", "p,q")
    ]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: ("\n\n" + text.replace("\n", "  \n\n")).encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    ],
    ids=["bom", "crlf", "blank_lines", "utf16"],
)
def test_how_a_file_was_saved_changes_nothing(user, change):
    files = {
        "stint.yaml": "tasks:\n  t:\n    run: echo é\n    time: 1h\n",
        "jobs": '{"run": "echo é 😀", "job_name": "a"}\n{"run": "echo b"}\n',
    }
    results = []
    for save in (str.encode, change):
        for name, text in files.items():
            user.write(name, save(text))
        results.append([planned(user, "t"), planned(user, "--commands", "jobs")])
    assert results[0] == results[1]


@pytest.mark.parametrize(
    "text, message",
    [
        (
            "tasks:\n  t:\n    gpu_per_node: 1",
            ":3:5: unknown setting 'gpu_per_node'; did you mean 'gpus_per_node'?",
        ),
        (
            "defaults:\n  time: 1h\n  time: 2h",
            ":3:3: 'time' is given twice, first at stint.yaml:2:3",
        ),
        ("defaults: {time: 2 days}", ":1:18: time takes a time such as 90s"),
        ("defaults: {mem: lots}", ":1:17: mem takes a size such as"),
        ("defaults: {nodes: 0}", ":1:19: nodes takes a whole number from 1 up"),
        ("defaults: {mem: 1G, mem_per_cpu: 1G}", ":1:34: mem_per_cpu contradicts mem"),
        ("defaults: {gpus: 3, nodes: 2}", ":1:18: 3 GPUs do not divide among 2 nodes"),
        ("defaults: {ntasks: 4}", ":1:12: unknown setting 'ntasks'; stint starts the ranks itself"),
        ("defaults: {sbatch: [--array=1-3]}", ":1:21: stint sets sbatch's --array itself"),
        ("defaults: {params: {PATH: x}}", ":1:21: 'PATH' means something to the shell"),
        ('defaults: {job_name: "a\\n#SBATCH"}', ":1:22: job_name takes one line of text"),
        ("defaults: {zip: [a, b], params: {a: [1], b: [1, 2]}}", ":1:17: zipped parameters need"),
        ("defaults: {runs_dir: $NOWHERE/x}", ":1:22: runs_dir uses $NOWHERE, which is not set"),
        ("task:\n  t: x", ":1:1: unknown section 'task'; did you mean 'tasks'?"),
        ("tasks:\n  t: {help: x}", ":2:3: task 't' has no command"),
        ("tasks:\n\tt: x", ":2:1: found character that cannot start any token; indent with spaces"),
        ("tasks:\n  t: [echo, {lr}]", ":2:13: each item of run is plain text; quote"),
        ("x-a: &a [*a]", ":1:10: '*a' names no anchor"),
        ("```yaml\ntasks:\n```", "remove the ``` lines"),
        ("defaults:\n  time:\u00a01h\n  mem: 1G", "no-break spaces"),
        ("x-a: " + "[" * 500, "nested more than 32 deep"),
        (
            "x-0: &0 [a]\n" + "".join(f"x-{n + 1}: &{n + 1} [{f'*{n},' * 9}]\n" for n in range(20)),
            "with aliases expanded",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_gets_its_place_and_the_fix(user, text, message):
    user.configure(text)
    said = user.refused("submit", "--", "true")
    assert re.match(r"stint: stint.yaml:\d+:\d+: ", said) and message in said


@pytest.mark.parametrize(
    "words, message",
    [
        ("trian", "did you mean 'train'?"),
        ("python train.py", "put -- before it"),
        ("train lrr=1", "no parameter 'lrr'; did you mean 'lr'?"),
        ("train time=1h", "did you mean --time?"),
        ("train lr=1 lr=2", "given twice"),
        ("train --tiem 1h", "did you mean '--time'?"),
        ("train --ntasks 4", "--nproc-per-node"),
        ("train -t", "needs a value"),
        ("train -P campus", "unknown profile 'campus'"),
        ("a=1..1001 b=1..1000 -- true", "more than 1000000 runs"),
        ("a=0..999999999999999999 b=0..999999999999999999 -- true", "more than 1000000 runs"),
        ("", "nothing to run"),
    ],
)
def test_a_bad_command_line_gets_the_fix(user, words, message):
    user.configure("tasks: {train: {run: 'true', params: {lr: 1}}}")
    assert message in user.refused("submit", *words.split())


def test_a_job_list_mixes_shell_lines_and_json(user):
    job = {"run": ["echo", "{lr}", "😀"], "job_name": "own", "params": {"lr": "1,2"}, "nodes": 1}
    lines = f"echo $n | tr 12 ab\n\n# a comment\n{{ echo group; }}\n{json.dumps(job)}"
    runs = user.finish(user.submit("n=1,2", "--commands", "-", input=lines))
    assert [run["name"] for run in runs] == ["commands"] * 4 + ["own"] * 2
    expected = ["a\n", "b\n", "group\n", "group\n", "1,2 😀\n", "1,2 😀\n"]
    assert [user.output(run["id"]) for run in runs] == expected


@pytest.mark.parametrize(
    "line, message",
    [
        ('{"run": "x", "tme": 1}', "jobs:2:14: unknown setting 'tme'; did you mean 'time'?"),
        ('{"run": "x", "run": "y"}', "jobs:2:14: 'run' is given twice"),
        ("{'run': 'x'}", "jobs:2:2: "),
        ('{"job_name": "x"}', "jobs:2:1: this job has no command"),
        ('{"run": "x", "time": "1m", "warn": "2m"}', "jobs:2:36: warn (2m) must be shorter"),
        ('{"run": "x", "profile": "slurm"}', "jobs:2:25: profile holds for the whole list"),
        ("python train.py \\", "jobs:2:1: this line ends in a backslash"),
    ],
)
def test_a_bad_job_refuses_the_whole_list(user, line, message):
    user.write("jobs", f"touch ran\n{line}\n")
    assert message in user.refused("submit", "--commands", "jobs")

"""Parameters as arguments: `pass_as`, and Hydra's overrides, with Hydra's parser as the judge."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from support.counting import PROGRAMS
from support.tools import frameworks
from support.user import PYTHON

PIN = "hydra.run.dir=${oc.env:STINT_RUN_DIR}/hydra-run"


def commands(user, *words):
    """Each run's words, without the one that pins Hydra's folder."""
    runs = user.json("submit", "--dry-run", *words)
    return [[word for word in shlex.split(run["command"]) if word != PIN] for run in runs]


def added(user, *words):
    return [" ".join(command[1:]) for command in commands(user, *words, "--", "x")]


@pytest.fixture(scope="module")
def hydra():
    words = [frameworks() / "bin/python", PROGRAMS / "hydra_reads.py"]
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    with subprocess.Popen(words, text=True, **pipes) as process:

        def read(override):
            print(json.dumps(override), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield read


def call(name, *parts):
    return st.tuples(name, *parts).map(lambda found: f"{found[0]}({found[1]})")


def several(items, least=1):
    commas = st.sampled_from([",", ", ", " ,"])
    return st.builds(str.join, commas, st.lists(items, min_size=least, max_size=3))


def one_of(words):
    return st.sampled_from(words.split("  "))


NAMES = st.builds(
    "".join,
    st.tuples(
        st.sampled_from(["", "+", "++", "~"]),
        one_of("lr  a-b  model.lr  a.0.b  $a.b  db/engine  a/b/c"),
        st.sampled_from(["", "", "@", "@pkg", "@a.b"]),
    ),
)
NUMBERS = one_of("0  1  -3  10  1_000  0.5  1e-3  2.5")
PRIMITIVES = NUMBERS | one_of(
    r"""null  True  adam  a b  /x/y.z  a:b  x\,y  \[z\]  e\=1  b\\  ${a}  ${f:a,b}  ${a}/${b}  """
    r"""*?|%  'p,q'  "r)s"  'it\'s'  "\\"  ''  "é 😀"  'range(1,3)'"""
)
ELEMENTS = st.recursive(
    PRIMITIVES | call(one_of("int  float  str"), NUMBERS),
    lambda inner: (
        several(inner, 0).map("[{}]".format)
        | several(st.builds("{}:{}".format, one_of(r"k  10  a\:b"), inner), 0).map("{{{}}}".format)
    ),
    max_leaves=4,
)
RANGES = call(st.just("range"), several(one_of("0  1  2  -2  7  0.5  2.25"))) | one_of(
    "range(start=1,stop=6,step=2)  range(4, step=3)"
)
SWEEPS = st.recursive(
    RANGES | call(one_of("choice  sort  shuffle  int  str"), several(NUMBERS, 2)),
    lambda inner: (
        call(one_of("sort  shuffle  int  float  bool"), inner)
        | inner.map("tag(a,b,{})".format)
        | inner.map("sort(sweep={},reverse=true)".format)
    ),
    max_leaves=2,
)
VALUES = several(ELEMENTS) | call(st.just("choice"), several(ELEMENTS)) | SWEEPS
NOISE = st.lists(
    one_of(r"""a  1  ,  [  ]  {  }  (  )  '  "  \  ${  :  =  é  #  choice(""") | st.just(" ")
)


def passed(user, override):
    return [command[1] for command in commands(user, "--pass-as=hydra", override, "--", "x")]


@settings(max_examples=250)
@given(NAMES, VALUES | NOISE.map("".join))
@example("a", "sort(range(10,0,-3))")
def test_a_sweep_has_the_values_that_hydra_gives_it(user, hydra, name, value):
    expected = hydra(f"{name}={value}")
    assume(expected and expected["values"] and value.strip())
    ours = [hydra(word) for word in passed(user, f"{name}={value}")]
    assert all(one and one["key"] == expected["key"] and not one["sweep"] for one in ours)
    # stint cannot know the order of values that Hydra has yet to cast.
    order = sorted if "shuffle" in value or ("sort" in value and "bool" in value) else list
    order = sorted if "sort" in value and ("int" in value or "str" in value) else order
    assert order(one["values"][0] for one in ours) == order(expected["values"])


@settings(max_examples=100)
@given(NOISE.map("".join).filter(lambda text: text and "choice" not in text and "(" not in text))
def test_a_value_that_hydra_would_refuse_reaches_it_as_text(user, hydra, text):
    user.configure(json.dumps({"tasks": {"t": {"run": ["x"], "params": {"a.b": text}}}}))
    ((_, word),) = commands(user, "t")
    as_written = hydra(f"a.b={text}")
    if as_written and not as_written["sweep"] and text == text.strip():
        assert word == f"a.b={text}"
    elif "[ " not in text and " ]" not in text:
        assert hydra(word) in [as_written, {"key": "a.b", "sweep": False, "values": [repr(text)]}]
    assert hydra(word)


@settings(max_examples=100)
@given(
    st.lists(one_of("a  b1  0  12  .  /  @  +  ~  -  $  _"), min_size=1, max_size=5).map("".join)
)
def test_names_are_those_that_hydra_takes(user, hydra, name):
    assume(name.lstrip("+~")[:1] not in ("", "@", "-") and name != "_")
    result = user.stint(
        "submit", "--dry-run", "--pass-as=hydra", f"{name}=1", "--", "x", status=None
    )
    assert (result.returncode == 0) == bool(hydra(f"{name}=1")), result.stderr


@pytest.mark.parametrize(
    "words, expected",
    [
        (
            "m.lr=1e-3,3e-4 +seed=0..1",
            [f"m.lr={a} +seed={b}" for a in ("1e-3", "3e-4") for b in "01"],
        ),
        ("lr=1 ~dropout ++a=[1,2] db/engine=x", ["lr=1 ~dropout ++a=[1,2] db/engine=x"]),
        ("--pass-as hydra n=range(2) data=a time=1", [f"n={n} data=a time=1" for n in "01"]),
        ("a.b=range(0,0.9,0.3)", ["a.b=0.0", "a.b=0.3", "a.b=0.6"]),
        ("a.b=epoch=1.ckpt", ['a.b="epoch=1.ckpt"']),
        ("a.b=1 hydra.run.dir=mine", ["a.b=1 hydra.run.dir=mine"]),
        ("a.b=1,2 c.d=3,4 --zip a.b,c.d", ["a.b=1 c.d=3", "a.b=2 c.d=4"]),
        ("--pass-as flags lr=1,2 top-k=3 m.x=4", [f"--lr {n} --top-k 3 --m.x 4" for n in "12"]),
        ("n=range(2)", [""]),
    ],
)
def test_parameters_become_arguments(user, words, expected):
    assert added(user, *words.split()) == expected


def test_glob_lists_the_projects_config_group(user):
    user.configure("")
    for name in ("conf/model/a1", "conf/model/a2", "conf/model/b", "other/model/c"):
        user.write(f"{name}.yaml", "")
    assert added(user, "+model=glob(*,exclude=[a2])") == ["+model=a1", "+model=b"]
    assert added(user, "model@x=glob('a*')") == ["model@x=a1", "model@x=a2"]


@pytest.mark.parametrize(
    "words, message",
    [
        ("a.b=interval(0,1) -- x", "a.b=interval(0,1): an interval has no list of values"),
        ("a.b=range(3,1) -- x", "range(3,1) has no values"),
        ("a.b=range(0,1,0) -- x", "check its step"),
        ("a.b=range(x) -- x", "is not range(STOP)"),
        ("+db=glob(*) -- x", "no folder of this config group"),
        ("top-k=1 -- x", "set pass_as"),
        ("a..b=1 -- x", "cannot name a parameter"),
        ("--pass-as flags +a=1 -- x", "but pass_as is flags"),
        ("piped a.b=1", 'put "$@" where they belong'),
        ("a.b=1 -- sh -c x", "this shell would drop them"),
        ("second piped.dir=x", "stands for the folder of task 'piped'"),
    ],
)
def test_what_cannot_be_passed_is_refused_with_the_cause(user, words, message):
    user.configure("tasks: {piped: python t.py 2>&1 | tee log, second: {run: x, needs: piped}}")
    assert message in user.refused("submit", *words.split())


def test_what_the_command_places_is_not_added_and_interpolations_stay(user):
    user.configure(
        """
        defaults: {pass_as: hydra, params: {a: 1, b: 2, c: 3}}
        tasks:
          words: [x, '--a={a}', 'out=${b}/{c}']
          text: x --a "$a" 'out=${b}' ${c} # $b
        """
    )
    assert commands(user, "words") == [["x", "--a=1", "out=${b}/3", "b=2"]]
    assert commands(user, "text", "--", "y")[0][-2:] == ["y", "b=2"]
    assert user.stint("run", "lr=5", "--pass-as=flags", "--", "echo", "${lr}").stdout.startswith(
        "${lr} "
    )


def test_the_program_gets_its_overrides_and_one_folder_in_every_attempt(anywhere):
    user = anywhere
    user.write(
        "t.py", "import os, sys\nprint(sys.argv[1:], [k for k in os.environ if 'DATA' in k])"
    )
    user.configure(f"tasks: {{t: '{PYTHON} t.py \"$@\" | cat; [ $STINT_ATTEMPT = 2 ]'}}")
    (run,) = user.finish(user.submit("t", "data.dir=$x", "~a", "--retries=1"))
    words = ["data.dir=$x", "~a", f"hydra.run.dir={run['dir']}/hydra-run"]
    assert user.output(1).splitlines() == [f"{words} []"] * 2
    assert run["params"] == {"data.dir": "$x", "~a": ""}
    again = user.finish(int(user.stint("rerun", 1, "data.dir='a,b',c").stdout))
    assert [run["params"]["data.dir"] for run in again] == ["'a,b'", "c"]


def test_in_a_pipeline_overrides_go_to_the_stage_that_passes_them(user):
    user.configure(
        """
        tasks:
          prepare: [prepare]
          train: {run: [train], needs: prepare, pass_as: hydra}
          test: {run: [test], needs: train}
        """
    )
    expected = [["prepare"], ["train", "m.lr=0"], ["train", "m.lr=1"], ["test"], ["test"]]
    assert commands(user, "test", "m.lr=range(2)") == expected


PIPELINE = """
    defaults: {pass_as: flags}
    tasks:
      train: {run: [echo, train]}
      test: {run: [echo, test], needs: train%s}
"""


def test_a_row_shows_only_what_its_run_got(user):
    user.configure(PIPELINE % "")
    runs = user.finish(user.submit("test", "seed=1,2"))
    assert [(user.output(run["id"]), run["params"]) for run in runs[1::2]] == [
        ("train --seed 2\n", {"seed": "2"}),
        ("test\n", {"train:seed": "2"}),
    ]
    assert "train:seed" in user.stint("ls", 1).stdout
    assert [len(row["runs"]) for row in user.json("ls", 1, "--mean-over=seed")] == [2, 2]


def test_a_later_task_that_declares_a_parameter_does_not_take_it_from_the_first(user):
    user.configure(PIPELINE % ", params: {seed: 0}")
    both = [["echo", task, "--seed", "7"] for task in ("train", "test")]
    assert commands(user, "test", "seed=7") == both
    assert commands(user, "test") == [["echo", "train"], ["echo", "test", "--seed", "0"]]
    user.configure((PIPELINE % ", params: {seed: 0}").replace("test]", "test, '{seed}']"))
    assert commands(user, "test", "seed=7") == [["echo", "train"], ["echo", "test", "7"]]


def test_as_flags_null_is_left_out_and_a_negative_value_is_no_option(user):
    user.write(
        "t.py",
        """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--lr", type=float)
        parser.add_argument("--ckpt")
        print(parser.parse_args())
        """,
    )
    result = user.stint("run", "--pass-as=flags", "lr=-1e-3", "ckpt=null", "--", PYTHON, "t.py")
    assert result.stdout == "Namespace(lr=-0.001, ckpt=None)\n"


def test_a_misspelt_name_in_braces_is_refused(user):
    for words in (["--", "x", "{lrr}"], ["--", "x", "{lr}", "o={LR}"], ["-eA={rl}", "--", "x"]):
        assert "did you mean {lr}?" in user.refused("submit", "lr=1", *words)
    user.configure("tasks: {t: {run: 'x --lr {lr}', params: {lr: 1}}}")
    assert 'write "$lr"' in user.refused("submit", "t")
    texts = ['{"lrr": 1}', "{}", "{0}", "{y}", "{epoch}-{lrr:.2f}", "print(f'{lrr}')", "${lrr}"]
    assert commands(user, "lr=1", "x=1", "epochs=1", "--", "x", *texts) == [["x", *texts]]
    assert commands(user, "lr=1", "lrr={lrr}", "--", "x", "{lrr}") == [["x", "{lrr}"]]


@pytest.mark.parametrize(
    "run",
    [
        'echo "$v" "$STINT_NEEDS_FIRST" $A # why',
        'cat <<E\n$v\nE\necho "$@" | cat\n',
        ["sh", "-c", 'echo {v} "$v" "$@"', "sh", "{first.dir}"],
    ],
)
def test_the_command_that_show_prints_can_be_pasted(user, run):
    task = {"run": run, "needs": "first", "params": {"v": ["a  'b'"]}, "env": {"A": "$HOME"}}
    user.configure(json.dumps({"tasks": {"first": "true", "t": task}}))
    user.finish(user.submit("t", "--", "x y"))
    shown = user.stint("show", "1.2").stdout
    pasted = shown.split("\n  command ")[1].split("\n  params ")[0]
    assert user.command("bash", "-c", pasted).stdout == user.output("1.2")


def test_a_swept_parameter_that_nothing_uses_gets_a_warning(user):
    def is_warned(*words):
        return "'lr' is swept" in user.stint("submit", "--dry-run", *words).stderr

    user.write("plain.py", "print('lr')")
    user.write("reads.py", "import os; os.environ['lr']")
    user.write("reads.sh", "echo ${lr:-1}")
    assert is_warned("lr=1,2", "--", "python", "plain.py")
    assert is_warned("lr=1,2", "--", "sh", "-c", "echo $lr2")
    assert is_warned("lr=1,2", "--", "x", "out=${lr}")
    for words in (["x", "{lr}"], ["sh", "-c", "echo $lr"], ["x", "reads.py"], ["./reads.sh"]):
        assert not is_warned("lr=1,2", "--", *words)
    for words in (["lr=1"], ["lr=1,2", "--pass-as=flags"], ["lr=1,2", "-e", "RATE={lr}"]):
        assert not is_warned(*words, "--", "x")


def test_hydra_itself_takes_them(user):
    user.write("conf.yaml", "lr: 1\nname: x\nold: 1")
    user.write(
        "t.py",
        """
        import hydra

        @hydra.main(config_path=".", config_name="conf", version_base="1.3")
        def main(config):
            print(config.lr, config.name, list(config))

        main()
        """,
    )
    user.configure("")
    words = [
        "lr=1e-3",
        "~old",
        "+out=é=1",
        "--",
        frameworks() / "bin/python",
        "t.py",
        "name=r${lr}",
    ]
    (run,) = user.finish(user.submit(*words))
    assert user.output(1) == "0.001 r0.001 ['lr', 'name', 'out']\n", user.logs(1)
    assert Path(run["dir"], "hydra-run/.hydra/overrides.yaml").exists()


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("--{name}={value}", ["--v=a {name}"]),
        ("{name}={value}", ["v=a {name}"]),
        ("--set {name} {value}", ["--set", "v", "a {name}"]),
        ("{value}", ["a {name}"]),
    ],
)
def test_a_template_gives_any_form_and_nothing_for_null(user, form, words):
    found = commands(user, "--pass-as", form, "v=a {name},null", "--", "x")
    assert found == [["x", *words], ["x"]]


def test_each_parameter_may_have_its_own_form(user):
    user.configure("""
        tasks:
          t:
            run: x
            pass_as: {"*": flags, amp: switch, dims: words, label: none, n: "-n{value}"}
            params: {lr: 1, label: [a, b], amp: [True, "no"], dims: ["[1, -2,'a b']", null]}
            zip: [label, amp, dims]
    """)
    assert commands(user, "t", "n=3") == [
        ["x", "--lr", "1", "--amp", "--dims", "1", "-2", "a b", "-n3"],
        ["x", "--lr", "1", "-n3"],
    ]
    flags = ["--pass-as", "lr=none", "--pass-as", "{name}={value}"]
    assert commands(user, "t", "k=2", *flags)[1] == ["x", "k=2"]
    assert "takes true or false, not '2'" in user.refused("submit", "t", "amp=1..2")
    assert "did you mean 'switch'" in user.refused("submit", "t", "--pass-as", "amp=swich")
    assert "not '--{nam}={value}'" in user.refused("submit", "t", "--pass-as=--{nam}={value}")
    assert "add {value}" in user.refused("submit", "t", "--pass-as=--{name}")


def test_values_by_position_keep_their_order_in_a_search(user):
    words = ["--samples", 1, "--pass-as", "{value}", "a=randint(1,2)", "b=x", "c=7..8"]
    user.finish(user.submit(*words, "--", "echo"))
    user.finish(user.stint("extend", 1, "c=9").stdout.strip())
    assert user.output("1.1").split()[1] == "x" and user.output("1.2").split()[1:] == ["x", "9"]

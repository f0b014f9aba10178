"""A failure that the shell keeps to itself is never a plain `completed`."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.containers import RUNTIMES
from support.tools import conda_forge
from support.user import PYTHON

# script: state, exit code, and what the reason holds. None is a success with nothing to mention.
PLAIN = {
    "crash 3 | tee log": ("failed", 3, "line 1 (crash 3) exited 3 in a pipe"),
    "crash 1 |& tee log": ("failed", 1, "in a pipe"),
    "true\necho a |\n  crash 3 | cat # why\n": ("failed", 3, "line 3 (crash 3)"),
    "crash 1 | grep -v x | tee log": ("failed", 1, "(crash 1)"),
    "crash 3 | grep absent": ("failed", 3, "(crash 3)"),
    "crash 141 | tee log": ("failed", 141, "(crash 141)"),
    "crash 1 | head -1": ("failed", 1, "(crash 1)"),
    "sh -c 'echo Broken pipe >&2; exit 1' | sort": ("failed", 1, "in a pipe"),
    "cd . && crash 3 | tee log && echo done": ("failed", 3, "in a pipe"),
    "false || crash 3 | tee log": ("failed", 3, "in a pipe"),
    "(cd .; crash 3 | tee log)": ("failed", 3, "in a pipe"),
    "{ echo a; crash 3; } | tee log": ("failed", 3, "in a pipe"),
    "f() { crash 3 | tee log; }; main() { f; }; main": ("failed", 3, "in a pipe"),
    "if true; then crash 3 | tee log; fi": ("failed", 3, "in a pipe"),
    "case a in a | b) crash 3 | tee log;; esac": ("failed", 3, "in a pipe"),
    "for i in 0 3; do crash $i | tee log; done": ("failed", 3, "(crash $i)"),
    "time crash 3 | tee log; exit $?": ("failed", 3, "in a pipe"),
    "exec crash 3 | tee log": ("failed", 3, "in a pipe"),
    "set -eux; crash 3 | tee log": ("failed", 3, "in a pipe"),
    "trap 'echo bye' EXIT ERR; crash 3 | tee log": ("failed", 3, "in a pipe"),
    "trap : DEBUG; exec 3>a 10>b 2>&-; crash 3 | tee log": ("failed", 3, "in a pipe"),
    "crash 3 <<EOF | tee log\n| )\nEOF": ("failed", 3, "in a pipe"),
    "KEY=secret crash 3 --token secret | tee log": ("failed", 3, "line 1 (crash 3 ...)"),
    "crash 3 > >(tee log)": ("failed", 3, "exited 3"),
    "true\n" * 3000 + "echo a\n" * 3000 + "crash 3 | cat": ("failed", 3, "line 6001"),
    "crash 3\necho next": ("completed", 0, "line 1 (crash 3) exited 3 and the script went on"),
    "true\ncrash 3 | tee log\nexit 0": ("completed", 0, "line 2 (crash 3) exited 3"),
    "crash 3 && echo a; exec true": ("completed", 0, "(crash 3)"),
    "crash 3; crash 4; crash 5; true": ("completed", 0, "(crash 3) exited 3, 2 more"),
    "f() {\n  crash 3\n  true\n}\nf": ("completed", 0, "line 2 (crash 3)"),
    "(crash 3; true)": ("completed", 0, "(crash 3)"),
    "x=$(crash 3); true": ("completed", 0, "line 1 (x= ...) exited 3"),
    "for i in 3 0; do crash $i | tee log; done": ("completed", 0, "(crash $i) exited 3"),
    "for i in $(seq 3000); do false; done; true": ("completed", 0, "(false) exited 1"),
    "crash 0 & crash 3 & wait": ("completed", 0, "(crash 3)"),
    "absent-program; true": ("completed", 0, "exited 127"),
    "crash 3\ncrash 4": ("failed", 4, "exited 4"),
    "yes | head -1": None,
    f"{PYTHON} -c 'while True: print(1)' | head -1": None,
    "grep absent /dev/null | wc -l": None,
    "echo a | LC_ALL=C grep absent | while read -r x; do echo; done": None,
    "ls absent 2>/dev/null | wc -l": None,
    "ls *.absent | wc -l": None,
    "cat absent 2>/dev/null | wc -l": None,
    "echo /dev/null | xargs grep absent | wc -l": None,
    f"{PYTHON} -c 'while True: print(1)' | sed 1q": None,
    f"{PYTHON} -c 'while True: print(1)' 2>&1 | head -1": ("completed", 0, "exited 1"),
    "for f in a; do [ -f $f ] && echo $f; done | sort": None,
    "crash 3 | tee log || true": None,
    "if crash 3 | cat; then true; fi; until crash 3 | cat; do true; done": None,
    "crash 3 || echo a; ! crash 3; [ -f a ] && echo a; ((0)); true": None,
    "sleep 100 & kill $!; wait $!; true": None,
}
# script: exit code, the output beside crash's own, and what the reason holds.
STRICT = {
    "echo a\ncrash 3\necho b": (3, "a", "line 2 (crash 3) exited 3"),
    "crash 3 | tee log\necho b": (3, "", "line 1 (crash 3) exited 3"),
    "crash 3 | grep absent": (3, "", "(crash 3)"),
    "crash 3 && echo a\necho b": (3, "", "(crash 3)"),
    "f() { crash 3; echo a; }; f | cat; echo b": (3, "", "(f)"),
    "(crash 3; echo a); echo b": (3, "", "(crash 3)"),
    "x=$(crash 3 | cat); echo b": (3, "", "exited 3"),
    "grep absent /dev/null; echo b": (1, "", "(grep absent /dev/null)"),
    "trap 'echo bye >&2; echo bye' EXIT; crash 3 | cat; echo b": (3, "bye", "(crash 3)"),
    "alias a=b; crash 3 | cat; echo b": (3, "", "exited 3"),
    "crash 3 | cat || echo a; if crash 3 | cat; then echo b; fi": (0, "a", "exited 0"),
    "yes | head -1; grep a /dev/null | wc -l; [ -f a ] && echo a; echo b": (0, "y 0 b", "exited 0"),
}


@pytest.fixture
def user(user):
    user.wrap("crash", 'echo crashing >&2; exit "$1"')
    return user


def use_bash(user, version):
    if version:
        (user.bin / "bash").symlink_to(conda_forge(f"bash={version}") / "bin/bash")


def run_each(user, scripts, *flags):
    user.configure("tasks: {}")
    jobs = "".join(json.dumps({"run": script}) + "\n" for script in scripts)
    return user.finish(user.submit(*flags, "--commands", "-", input=jobs))


@pytest.mark.parametrize("version", [None, "4.4"])
def test_what_each_construct_comes_to(user, version):
    use_bash(user, version)
    for (script, wanted), run in zip(PLAIN.items(), run_each(user, PLAIN), strict=True):
        state, code, words = wanted or ("completed", 0, "")
        assert (run["state"], run["exit_code"]) == (state, code), script[-80:]
        assert words in run["reason"] if wanted else run["reason"] == "exited 0", script[-80:]
        assert "secret" not in run["reason"]


@pytest.mark.parametrize("version", [None, "4.4"])
def test_strict_stops_at_the_first_failure(user, version):
    use_bash(user, version)
    for (script, wanted), run in zip(STRICT.items(), run_each(user, STRICT, "--strict")):
        code, output, words = wanted
        assert (run["exit_code"], user.output(run["id"]).split()) == (code, output.split()), script
        assert words in run["reason"] if code else run["reason"] == words, script


def test_a_crashed_line_is_named_in_the_reason_and_the_log(anywhere):
    anywhere.configure('tasks: {t: {nodes: 2, run: "sh -c \'exit $((RANK * 3))\'\\necho next"}}')
    result = anywhere.stint("run", "t")
    assert result.stdout.count("next") == 2
    for text in (anywhere.run(1)["reason"], anywhere.logs(1), result.stderr):
        assert re.search(r"line 1 \(sh -c .*\) exited 3 .*strict", text)


@pytest.mark.parametrize("flags", [[], ["--strict"]])
def test_exit_75_before_a_tee_continues_the_run(user, flags):
    user.configure("tasks: {t: {run: 'crash $((STINT_ATTEMPT < 2 ? 75 : 0)) 2>&1 | tee -a log'}}")
    assert user.stint("run", "t", *flags).stdout == "crashing\ncrashing\n"
    assert user.run(1)["reason"] == "exited 0"


def test_arguments_reach_the_last_command_and_no_descriptor_does(user):
    user.configure("tasks: {t: {run: 'crash 3; true | ls /proc/self/fd'}}")
    # 200 is the rank's lifeline, and 3 is ls's own.
    assert user.stint("run", "t", "--", "-m").stdout == "0, 1, 2, 200, 3\n"


@pytest.mark.parametrize(
    "words", ["bash -c", "/bin/bash -euc", "sh -c", "env A=1 bash -c", "bash -o nounset -c"]
)
def test_a_shell_that_is_typed_as_the_command_is_watched_too(user, words):
    shell = words.split()
    user.stint("run", "--", *shell, 'crash "$1" | tee log', "name", "3", status=3)
    user.stint("run", "--", *shell, "yes | head -1; grep a /dev/null | wc -l")
    assert user.run(2)["reason"] == "exited 0"


def test_strict_leaves_a_typed_shell_as_it_is(user):
    assert user.stint("run", "--strict", "--", "sh", "-c", "crash 3; echo b").stdout == "b\n"
    assert "line 1 (crash 3) exited 3" in user.run(1)["reason"]


def test_preflight_and_each_trial_are_judged_alike(user):
    user.configure(
        """
        tasks:
          check: {preflight: crash 3 | tee log, run: echo trained}
          time: {trials: 2, run: 'crash $((STINT_TRIAL == 2)) | tee log'}
    """
    )
    assert "trained" not in user.stint("run", "check", status=3).stdout
    user.stint("run", "time", status=1)
    assert "1 of 2 trials failed" in user.run(2)["reason"]


@pytest.mark.parametrize("flags", [[], ["--strict"]])
def test_the_last_command_still_takes_the_place_of_the_shell(user, flags):
    user.write("die", "#!/bin/sh\nkill -SEGV $$\n", executable=True)
    user.configure('tasks: {t: {run: "echo a | cat\\ncd . && ./die\\n"}}')
    user.stint("run", "t", *flags, status=128 + signal.SIGSEGV)
    assert "SIGSEGV" in user.run(1)["reason"]


@pytest.mark.heavy
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_pipe_fails_in_a_container_too(user, provide, runtime):
    container = {"image": str(provide(user, runtime).image), "runtime": runtime}
    user.configure(json.dumps({"defaults": {"container": container}}))
    for shell in ("bash", "sh"):
        user.stint("run", "--", shell, "-c", "yes | head -1; sh -c 'exit 3' | cat", status=3)


def test_a_script_that_cannot_be_followed_runs_as_it_is_and_says_so(user):
    result = user.stint("run", "--", "bash", "-c", "echo $[1|2] | cat")
    assert result.stdout == "3\n" and "pipefail" in result.stderr


def test_a_terminal_judges_a_task_as_a_run_does(user):
    user.configure("tasks: {t: {run: 'crash 3 | cat; echo next; crash 4 | cat'}}")
    assert user.stint("shell", "--run", "t", status=4).stdout == "next\n"
    assert user.stint("shell", "--run", "t", "--strict", status=3).stdout == ""


def test_init_writes_strict(user):
    user.stint("init")
    text = (user.project / "stint.yaml").read_text()
    user.configure(re.sub(r"(?m)^( +run:).*", r"\1 crash 3; echo next", text))
    assert user.stint("run", "train", status=3).stdout == ""


SIMPLE = st.sampled_from(
    [
        "true",
        "false",
        "crash 3",
        "crash 75 2>&1",
        'echo "$? ${PIPESTATUS[*]} $LINENO"',
        'echo "$? ${PIPESTATUS[*]} $LINENO"',
        'echo "$_" last',
        "echo 'a | b' \"c; $(echo ')' | cat) `echo d`\" \\; ${x:-e | f} $'\\'|' $((1|2)) # | g\n:",
        "x=(1 '2)' 3)",
        "x=$(crash 4)",
        "[[ $x =~ ^(a|1)$ && a < b ]]",
        "((x > 0))",
        "f a",
        "eval 'crash 2 | true'",
        "cat < <(crash 2 | true) 2>&1",
        "{ cat <<-'E' | cat\n\ta | $b )\n\tE\n}",
        "exit",
        "exec crash 5",
        "return 6 2>/dev/null",
        "break 2>/dev/null",
        "absent-program \\\n a",
        "set -e",
        "set -o pipefail",
        "shopt -s lastpipe",
        "trap 'echo err $? $LINENO' ERR",
        "trap 'echo bye $?' EXIT",
        "(export -f f; bash -c f)",
    ]
)
SHAPES = [
    "{}; {}",
    "{}\n{}",
    "{} && {}",
    "{} ||\n{}",
    "{} && {} || {}",
    "{{ {}; }} 2>&1 | {{ cat; {}; }}",
    "crash 3 2>&1 | {{ cat; {}; }} |& cat",
    "crash 3 2>/dev/null | true; {}",
    "crash 3 |& grep absent; {}",
    "{{ ! {{ {}; }}; }}",
    "( {} )",
    "if {}; then {}; else {}; fi",
    "for i in 1 2\ndo {}; done",
    "while {}; do {}; break; done",
    "case $? in 0 | 9) {};; (*) {};; esac",
    'echo "$( {} )"',
    "g() {{ {}; }}; g",
    "{{ {{ {}; }} & wait; }}",
]


def combine(parts):
    shapes = st.tuples(st.sampled_from(SHAPES), parts, parts, parts)
    return shapes.map(lambda drawn: drawn[0].format(*drawn[1:]))


SCRIPTS = st.lists(st.recursive(SIMPLE, combine, max_leaves=9), min_size=2, max_size=5).map(
    lambda lines: "f() { crash 7 2>&1 | cat; false; echo $?; }\n" + "\n".join(lines)
)


@pytest.mark.heavy
def test_control_flow_and_output_are_those_of_plain_bash(user):
    scripts = []

    @settings(max_examples=int(os.environ.get("STINT_TEST_SCRIPTS", 100)), phases=[Phase.generate])
    @given(SCRIPTS)
    def draw(script):
        scripts.append(script)

    draw()
    redirected = [f"exec >out 2>&1; :; {script}" for script in scripts]
    runs = run_each(user, redirected, "--max-attempts=1")
    for script, run in zip(scripts, runs, strict=True):
        plain = user.command("bash", "-c", f":; {script}", status=None, stderr=subprocess.STDOUT)
        assert (Path(run["dir"]) / "out").read_text() == plain.stdout, script
        assert run["exit_code"] in (plain.returncode, 75) or "in a pipe" in run["reason"], script
    assert sum("line" in run["reason"] for run in runs) > len(runs) / 3

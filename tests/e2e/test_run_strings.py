"""A shell string runs as under bash -e -o pipefail, so a crash in it is never `completed`."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.containers import RUNTIMES
from support.tools import conda_forge

# script: exit code, and what the reason holds. None of these may print "after".
FAILING = {
    "crash 3\necho after": (3, "line 1 (crash 3) exited 3"),
    "true\n\ncrash 3 | tee log\necho after": (3, "line 3 exited 3 in a pipe"),
    "cd .\ncrash 3": (3, "line 2 exited 3"),
    "crash 3 | head -100": (3, "in a pipe"),
    "crash 3 | tee log || exit 4; echo after": (4, "exited 4"),
    "f() {\n  crash 3\n  echo after\n}\nf; :": (3, "(crash 3) exited 3"),
    "(crash 3; echo after); echo after": (3, "line 1"),
    "x=$(crash 3 | cat); echo after": (3, "line 1"),
    "for i in 3 0; do crash $i | tee log; done": (3, "in a pipe"),
    "trap 'echo bye' EXIT ERR; crash 3 | tee log": (3, "exited 3"),
    "exec >log 2>&1; crash 3; echo after": (3, "(crash 3)"),
    "KEY=secret crash 3 --token secret; :": (3, "line 1 (crash 3) exited"),
    "set +e; crash 3; exit $?": (3, "exited 3"),
    "set +e; crash 3; exit": (3, "exited 3"),
    "true\n" * 6000 + "crash 3 | cat": (3, "line 6001"),
    "yes | head -1; echo after": (141, "add '|| true'"),
    "crash 3 | tee log & wait $!; echo after": (3, "line 1"),
    "crash 0 & crash 3 & wait; echo after": (3, "line 1"),
    "crash 3 & a=$!; crash 0 & wait $a $!; echo after": (3, "line 1"),
    "crash 75 & crash 3 & wait": (3, "exited 3"),
    # By then bash has forgotten these jobs.
    "crash 3 | tee log &\nsleep 0.5\nsleep 0\nwait $!\necho after": (3, "line 4"),
    "(crash 3) &\n(crash 0) &\n(sleep 0.5)\nsleep 0\nwait\necho after": (3, "line 5"),
    "sleep 0.5 | cat & sh -c 'kill -9 $$' | cat & wait; echo after": (137, "line 1"),
    "f() { crash $1 & }; for i in 3 0; do f $i; sleep 0.2; done; wait; echo after": (3, ""),
    "(set -u; crash 3 & sleep 0.2; wait); echo after": (3, ""),
    "eval 'sleep 0.2 && crash 3 &'; wait; echo after": (3, ""),
    "timeout 1h bash -c 'crash 3 | tee log'; echo after": (3, "(timeout 1h)"),
    'env A=1 sh -c "crash 3 | tee log" && echo after': (3, "exited 3"),
}
# script: its output.
PASSING = {
    "crash 3 | tee log || true; echo a": "a",
    "if crash 3 | cat; then echo no; fi; [ -f a ] && echo no; ! crash 3; echo a": "a",
    "set +e; crash 3; echo $?": "3",
    "yes | head -1 || true": "y",
    "crash 0 & crash 0 | cat & sleep 0.2; wait; wait; echo a": "a",
    "crash 3 & wait $! || echo $?; wait; echo a": "3 a",
    "sleep 100 & kill $!; wait $! || echo $?": "143",
    "sleep 0.2 & (crash 0 & wait); wait -n; echo a": "a",
    "sleep 100 & disown; wait; kill $!; echo a": "a",
    "echo $((6 & 3)) 'a & b' \\& &>out; cat out; wait": "2 a & b &",
    "cat <<E | cat & wait\na & b | c\nE": "a & b | c",
    "echo sh -c 'a | b'": "sh -c a | b",
}
# They hear the warning, which the program below sends them, and pass it on.
FORWARDERS = [
    "trap 'kill -USR1 $pid' USR1; ./saver & pid=$!; wait $pid; wait $pid",
    "trap 'kill -USR1 $!' USR1; ./saver & wait",
    "trap 'kill -USR1 $!; wait $!' USR1; ./saver & wait $!",
    "trap 'warned=1' USR1; ./saver & wait $! && exit; kill -USR1 $!; wait $!",
    "trap 'kill -USR1 $!' USR1; ./saver & wait $! || wait $!",
]
SAVER = """#!/bin/bash
[ -e saved ] && exit
trap 'sleep 0.3; touch saved; exit 75' USR1
kill -USR1 $PPID
while :; do sleep 0.05; done
"""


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
def test_a_string_stops_at_its_first_failure(user, version):
    use_bash(user, version)
    for (script, (code, words)), run in zip(FAILING.items(), run_each(user, FAILING), strict=True):
        assert (run["state"], run["exit_code"]) == ("failed", code), script[-80:]
        assert words in run["reason"] and "secret" not in run["reason"], script[-80:]
        assert "after" not in user.output(run["id"]), script


@pytest.mark.parametrize("version", [None, "4.4"])
def test_a_failure_that_the_script_deals_with_is_none(user, version):
    use_bash(user, version)
    for (script, output), run in zip(PASSING.items(), run_each(user, PASSING), strict=True):
        assert (run["reason"], user.output(run["id"]).split()) == (
            "exited 0",
            output.split(),
        ), script


@pytest.mark.parametrize("version", [None, "4.4"])
def test_a_trapped_warning_leaves_the_program_time_to_save(user, version):
    use_bash(user, version)
    user.write("saver", SAVER, executable=True)
    for script, run in zip(FORWARDERS, run_each(user, FORWARDERS, "-t1"), strict=True):
        assert [a["exit_code"] for a in run["attempts"]] == [75, 0], script
        assert "bash:" not in user.logs(run["id"], "--attempt=1"), script


def test_without_strict_it_is_plain_bash(user):
    scripts = ["crash 3; echo a", "crash 3 | cat", "crash 3 & wait", "sh -c 'crash 3 | cat'"]
    assert {run["reason"] for run in run_each(user, scripts, "--no-strict")} == {"exited 0"}
    user.configure(
        "tasks: {t: {strict: false, setup: crash 3 | cat, run: [sh, -c, crash 3 | cat]}}"
    )
    user.stint("run", "t")


def test_a_crashed_line_is_named_in_the_reason_and_the_log(anywhere):
    anywhere.configure("tasks: {t: {nodes: 2, run: \"sh -c 'exit $((RANK * 3))'\\necho next\"}}")
    result = anywhere.stint("run", "t", status=3)
    for text in (anywhere.run(1)["reason"], anywhere.logs(1), result.stderr):
        assert "line 1 (sh) exited 3" in text


def test_exit_75_before_a_tee_continues_the_run(user):
    user.configure("tasks: {t: {run: 'crash $((STINT_ATTEMPT < 2 ? 75 : 0)) 2>&1 | tee -a log'}}")
    assert user.stint("run", "t").stdout == "crashing\ncrashing\n"
    assert user.run(1)["reason"] == "exited 0"


def test_arguments_reach_the_last_command_and_no_descriptor_does(user):
    user.configure("tasks: {t: {run: 'crash 0; true | ls /proc/self/fd'}}")
    # 200 is the rank's lifeline, and 3 is ls's own.
    assert user.stint("run", "t", "--", "-m").stdout == "0, 1, 2, 200, 3\n"


def test_arguments_go_before_a_comment_and_a_here_document(user):
    user.configure(json.dumps({"tasks": {"t": {"run": "cat <<E # why\n\tx\nE\n"}}}))
    assert user.stint("run", "t", "--", "-T").stdout == "^Ix\n"


@pytest.mark.parametrize(
    "words",
    ["bash -c", "/bin/bash --norc -uc", "sh -c", "timeout 1h sh -uc", "nice bash -o nounset -c"],
)
def test_a_typed_shell_keeps_its_control_flow_but_a_failed_member_fails_its_pipe(user, words):
    shell = words.split()
    user.stint("run", "--", *shell, 'crash "$1" | tee log', "name", "3", status=3)
    assert user.stint("run", "--", *shell, "crash 3 | cat; echo $? $0", "name").stdout == "3 name\n"


def test_a_script_file_is_judged_by_its_own_status(user):
    user.write("own.sh", "crash 3 | cat\ncrash 3 & wait\ncrash 3\necho own\n")
    user.configure("tasks: {t: {setup: source ./own.sh, run: bash own.sh; echo after}}")
    assert user.stint("run", "t").stdout.split()[-2:] == ["own", "after"]


@pytest.mark.parametrize("key", ["setup", "worker_setup"])
def test_setup_is_strict_too(user, key):
    lines = ["crash 3 | tee log", "f() { crash 3; true; }; f", "(crash 3; true)", "crash 3 & wait"]
    for id, line in enumerate(lines, 1):
        user.configure(json.dumps({"tasks": {"t": {key: line, "run": "echo trained"}}}))
        assert "trained" not in user.stint("run", "t", status=3).stdout, line
        assert "exited 3 before the program started" in user.run(id)["reason"]


def test_teardown_and_notify_are_strict_too(user):
    user.configure(
        """
        defaults: {teardown: [crash 3 | cat, echo tidied], notify: crash 3; touch ~/told}
        """
    )
    assert "tidied" in user.stint("run", "--", "true").stderr
    assert "teardown exited 3" in user.run(1)["reason"] and not (user.home / "told").exists()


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


def test_the_last_command_still_takes_the_place_of_the_shell(user):
    user.write("die", "#!/bin/sh\nkill -SEGV $$\n", executable=True)
    for run in run_each(user, ["./die", "echo a | cat\ncd . && ./die\n", "cd .; ./die # why"]):
        assert run["exit_code"] == 128 + signal.SIGSEGV and "SIGSEGV" in run["reason"]


@pytest.mark.heavy
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_pipe_fails_in_a_container_too(user, provide, runtime):
    container = {"image": str(provide(user, runtime).image), "runtime": runtime}
    user.configure(json.dumps({"defaults": {"container": container}}))
    for shell in ("bash", "sh"):
        user.stint("run", "--", shell, "-c", "sh -c 'exit 3' | cat", status=3)


def test_a_terminal_judges_a_task_as_a_run_does(user):
    user.configure("tasks: {t: {run: 'crash 3 | cat; echo next'}}")
    result = user.stint("shell", "--run", "t", status=3)
    assert result.stdout == "" and "line 1 exited 3" in result.stderr


HOSTILE = "a  $(touch x) `touch x` '\" \\ ; * \n touch x"


@pytest.mark.parametrize("shell", ["bash", "sh"])
@pytest.mark.parametrize(
    "script",
    [
        "printf %s {v}",
        'printf %s "{v}"',
        "printf %s '{v}'",
        'printf %s "$(printf %s {v})" # {v}',
        'printf %s "$(cat <<E\n{v}\nE\n)"',
        "printf %s {v} | cat",
    ],
)
def test_a_value_stays_data_in_a_typed_shell(user, shell, script):
    user.configure(json.dumps({"defaults": {"params": {"v": [HOSTILE]}}}))
    assert user.stint("run", "--", "nice", shell, "-c", script).stdout.rstrip("\n") == HOSTILE
    assert not (Path(user.run(1)["dir"]) / "x").exists()


def test_a_plain_value_is_still_part_of_the_script(user):
    words = ["run", "n=3", "p=echo", "e=", "--", "sh", "-c", "{p} $(({n} + 1)) {e} x{n}"]
    assert user.stint(*words).stdout == "4 x3\n"
    assert user.run(1)["command"] == "sh -c 'echo $((3 + 1))  x3'"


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
        "set +e",
        "set +e",
        "shopt -s lastpipe",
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
    "{{ {{ {}; }} & wait $!; }}",
    "{{ case a in (a) {};; esac | cat & wait $!; }}",
]


def combine(parts):
    shapes = st.tuples(st.sampled_from(SHAPES), parts, parts, parts)
    return shapes.map(lambda drawn: drawn[0].format(*drawn[1:]))


SCRIPTS = st.lists(st.recursive(SIMPLE, combine, max_leaves=9), min_size=2, max_size=5).map(
    lambda lines: "f() { crash 7 2>&1 | cat || echo $?; }\n" + "\n".join(lines)
)


@pytest.mark.heavy
def test_control_flow_and_output_are_those_of_bash_with_its_two_options(user):
    scripts = []

    @settings(max_examples=int(os.environ.get("STINT_TEST_SCRIPTS", 100)), phases=[Phase.generate])
    @given(SCRIPTS)
    def draw(script):
        scripts.append(script)

    draw()
    redirected = [f"exec >out 2>&1; :; {script}" for script in scripts]
    runs = run_each(user, redirected, "--max-attempts=1")
    for script, run in zip(scripts, runs, strict=True):
        words = ["bash", "-e", "-o", "pipefail", "-c", f":; {script}"]
        plain = user.command(*words, status=None, stderr=subprocess.STDOUT)
        assert (Path(run["dir"]) / "out").read_text() == plain.stdout, script
        assert run["exit_code"] == plain.returncode, script
    assert len(runs) / 10 < sum(run["state"] == "completed" for run in runs) < len(runs)

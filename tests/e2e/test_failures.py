"""Failures explain themselves: the reason, the summary of a submission, and the end of a log."""

import re
import subprocess

from support.histories import multiply_runs

ENDINGS = {
    "{}['lr']": "exited 1: KeyError: 'lr'",
    "assert False": "exited 1: AssertionError",
    "class Bad(Exception): pass\nraise Bad('at 7\\nsee above')": "exited 1: Bad: at 7",
    "try: 1 / 0\nexcept Exception: int('x')": "exited 1: ValueError: invalid literal",
    "import atexit\natexit.register(print, 'wandb: synced\\n' * 200)\n1 / 0": "exited 1: Zero",
    "class A:\n def __del__(self): {}[0]\na = A()\n1 / 0": "exited 1: ZeroDivisionError",
    "import subprocess as s\ns.run(['python3', '-c', '1 / 0'], check=True)": "exited 1: Zero",
    "import argparse\nargparse.ArgumentParser('t').parse_args(['-x'])": "exited 2: t: error: unrec",
    "print('\\r 3%\\r[rank1]: \\33[1mOSError\\33[0m: full\\r')\nexit(3)": "exited 3: OSError: full",
    "raise OSError('\\xe9' * 999)": "exited 1: OSError: " + "\xe9" * 95 + "...",
}


def test_the_reason_has_the_exception(user):
    scripts = [*ENDINGS, "print('loss: 3')\nexit(1)", "print('ValueError: handled')"]
    for number, script in enumerate(scripts):
        user.write(f"{number}.py", script)
    runs = user.finish(user.submit(f"n=0..{len(scripts) - 1}", "--", "python3", "{n}.py"))
    reasons = [run["reason"] for run in runs]
    expected = list(ENDINGS.values())
    assert [reason[: len(start)] for reason, start in zip(reasons, expected)] == expected
    assert reasons[-2:] == ["exited 1", "exited 0"]


def test_the_summary_groups_failures_by_cause(user):
    user.write(
        "train.py",
        "import sys\nn = int(sys.argv[1])\nassert n != 2, 'bad'\n"
        "if n > 3: raise RuntimeError(f'CUDA out of memory. Tried to allocate {n}.5 GiB')",
    )
    user.finish(user.submit("n=1..6", "--", "python3", "train.py", "{n}"))
    memory, bug = user.stint("show", 1).stdout.split("\n\n")[-2:]
    assert memory.startswith("3 failed: exited 1: RuntimeError: CUDA out of memory")
    assert "runs 1.4-6\n  try: stint rerun 1.4-6 with a smaller batch" in memory
    assert "1 failed: exited 1: AssertionError: bad\n  run 1.2\n  try: stint logs 1.2" in bug
    assert "try:" not in user.stint("show", "1.1,3").stdout


def test_the_summary_of_many_runs_is_short(user):
    multiply_runs(user, 2000, failing=10)
    shown = user.stint("show", 1).stdout
    assert len(shown.splitlines()) < 45 and "the first 20 of 2000" in shown
    assert re.search(r"times are those of (99|100)\d of the 2000 runs", shown)
    assert "200 failed: exited 1\n  runs 1.10,20," in shown and "resume 1 --state failed" in shown


def test_tail_gives_the_last_lines_of_what_logs_would_print(user):
    script = "seq 60000; seq -f e%g 30 >&2; [ $STINT_ATTEMPT = 2 ] || exit 75; printf 'a\\rb'"
    user.finish(user.submit("--nproc-per-node=2", "x=1,2", "--", "sh", "-c", script))
    for choice in ([], ["--rank=1"], ["--stderr"], ["--attempt=1"], ["--follow"]):
        whole = user.logs("1.1", *choice).splitlines()
        for count in (0, 1, 45, 120100, 10**9):
            last = whole[max(len(whole) - count, 0) :]
            assert user.logs("1.1", "--tail", count, *choice).splitlines() == last
    lines = user.json("logs", 1, "--tail", 2)
    assert [line["run"] for line in lines] == ["1.1", "1.1", "1.2", "1.2"]


def test_following_a_tail_loses_nothing_that_comes_later(user):
    script = "seq 50; until [ -e ~/go ]; do sleep 0.05; done; seq 51 99"
    user.await_log(user.submit("--", "sh", "-c", script), "\n50\n")
    follower = user.start("stint", "logs", 1, "--stdout", "-f", "--tail=2", stdout=subprocess.PIPE)
    first = follower.stdout.readline()
    (user.home / "go").touch()
    assert [*map(int, [first, *follower.stdout])] == [*range(49, 100)]
    assert follower.wait() == 0

"""The Python package, as its wheel installs it for the oldest Python that it supports."""

import re
import shutil
import tempfile
import textwrap
from pathlib import Path

import pytest
from support.user import PYTHON
from support.wheels import python_with_stint

pytestmark = [pytest.mark.static, pytest.mark.heavy]

HEAD = """
import concurrent.futures, math, os, pathlib, sys, time
import stint

def raised(kind, action):
    try:
        action()
    except kind as error:
        return error
    raise AssertionError(f"no {kind}")
"""


@pytest.fixture(scope="module")
def python(binary):
    folder = Path(tempfile.mkdtemp(prefix="stint-test-"))
    folder.chmod(0o755)
    yield python_with_stint(binary, folder)
    shutil.rmtree(folder)


@pytest.fixture
def script(python):
    """Runs a program of assertions, with no stint on PATH, as in a notebook."""

    def run(user, text, name="main.py", **options):
        user.write(name, HEAD + textwrap.dedent(text))
        return user.command(python, name, env={"PATH": "/usr/bin:/bin"}, **options)

    return run


def test_a_sweep_is_submitted_awaited_and_read(user, script):
    user.configure("""
        tasks:
          train: {run: [sh, train.sh, '{lr}', '{text}'], params: {lr: 1, text: x}}
    """)
    user.write("train.sh", """
        echo "{\\"step\\": 1, \\"loss\\": $1}" >>"$STINT_METRICS_FILE"
        printf '%s|' "$@"
    """)
    script(user, """
        params = {"lr": [0.1, "NaN"], "text": "a,b $(x) \\N{ROCKET}"}
        sweep = stint.submit("train", params=params, args=["--x"], tag="paper", time="1h")
        assert sweep.id == 1 and [run["state"] for run in sweep.wait()] == ["completed"] * 2
        first, second = sweep.metrics()
        assert (first["run"], first["name"], first["value"]) == ("1.1", "loss", 0.1)
        assert math.isnan(second["value"])
        stint.submit(["true", pathlib.Path("x")], params={"n": range(3)}, snapshot=False).wait()
        assert [run["id"] for run in stint.runs(tag="paper")] == ["1.1", "1.2"]
        assert [run["index"] for run in stint.runs(2, sort="-n")] == [3, 2, 1]
    """)
    assert user.output("1.1") == "0.1|a,b $(x) \N{ROCKET}|--x|"


def test_errors_have_stints_words_and_a_failed_run_raises(user, script):
    script(user, """
        error = raised(stint.UsageError, lambda: stint.submit(["true"], gpsu=1))
        assert "unknown setting 'gpsu'; did you mean 'gpus'?" in str(error)
        assert "'gpus'" in str(raised(stint.UsageError, lambda: stint.Executor(gpsu=1)))
        assert "99" in str(raised(stint.UsageError, stint.Submission(99).wait))
        for status in 2, 125:
            one = stint.submit(["sh", "-c", f"exit {status}"])
            assert raised(stint.RunFailed, one.wait).runs[0]["exit_code"] == status
        assert one.wait(check=False)[0]["state"] == "failed"
        long = stint.submit(["sleep", "1000"])
        long.cancel()
        assert "run 3.1 cancelled" in str(raised(stint.RunFailed, long.wait))
    """)


@pytest.mark.exhaustive
def test_a_type_checker_knows_the_settings(user, python):
    user.write("main.py", """
        import stint
        stint.submit("train", gpus=1, time="1h", params={"lr": [1]}).wait()
        stint.submit("train", gpsu=1)
        stint.Executor(resumable="no")
    """)
    mypy = ["-m", "mypy", "--enable-incomplete-feature=Unpack", "--python-executable", python]
    errors = user.command(PYTHON, *mypy, "main.py", status=1).stdout
    assert re.findall(r"main.py:(\d+): error", errors) == ["4", "5"]


def test_functions_run_from_the_code_that_was_frozen(anywhere, script):
    anywhere.configure("")
    anywhere.write("tools/model.py", "def scale(x): return 10 * x\n")
    script(anywhere, """
        import model
        offset = 5
        def call(x):
            while not os.path.exists(os.path.expanduser("~/edited")):
                time.sleep(0.02)
            return model.scale(x) + offset
        with stint.Executor(time="10m", workers=1) as pool:
            results = pool.map(lambda x: call(x), range(4))
            pathlib.Path("tools/model.py").write_text("def scale(x): return 0")
            pathlib.Path.home().joinpath("edited").touch()
            assert list(results) == [5, 15, 25, 35]
        assert [submission.id for submission in pool.submissions] == [1]
    """, "tools/main.py")
    assert anywhere.states(1) == ["completed"] * 4


def test_no_failure_of_a_function_passes_for_a_result(user, script):
    script(user, """
        class Odd(Exception):
            def __init__(self, a, b):
                super().__init__(f"{a} and {b}")
        def fail(error):
            raise error()
        def raise_then_die():
            if os.environ["STINT_ATTEMPT"] == "1":
                raise KeyError("of the first attempt")
            os.kill(os.getpid(), 9)
        def return_then_fail():
            import atexit
            atexit.register(os._exit, 3)
            return 1
        with stint.Executor(retries=1) as pool, pool.together():
            plain = pool.submit(fail, lambda: ValueError("bad rate"))
            odd = pool.submit(fail, lambda: Odd(1, 2))
            killed, late = pool.submit(raise_then_die), pool.submit(return_then_fail)
            left, locked = pool.submit(sys.exit, 0), pool.submit(open, "/dev/null", "w")
            dropped = pool.submit(print)
            assert dropped.cancel()
            raised(stint.UsageError, lambda: pool.submit(len, os.urandom(12_000_000)))
        error = raised(ValueError, plain.result)
        assert str(error) == "bad rate" and ", in fail" in str(error.__cause__)
        assert "Odd: 1 and 2" in str(odd.exception())
        assert raised(stint.RunFailed, killed.result).runs[0]["id"] == killed.id == "1.3"
        assert raised(stint.RunFailed, late.result).runs[0]["exit_code"] == 3
        assert "never returned" in str(raised(stint.Error, left.result))
        assert "pickle" in str(locked.exception())
    """)
    assert user.states(1) == ["failed"] * 4 + ["completed", "failed"]


def test_a_function_continues_and_another_process_collects_it(user, script):
    user.configure("")
    script(user, """
        def train(goal):
            saved = pathlib.Path("steps")
            saved.write_text((saved.read_text() if saved.exists() else "") + "x")
            if len(saved.read_text()) < goal:
                sys.exit(75)
            return os.environ["STINT_ATTEMPT"], os.environ["WORLD_SIZE"], os.environ["RANK"]
        pool = stint.Executor(nproc_per_node=1)
        with pool.together():
            pool.submit(train, 1)
            pool.submit(train, 3)
        stint.Executor(nproc_per_node=2).submit(lambda: os.environ["RANK"])
    """)
    script(user, """
        assert [f.result() for f in stint.futures(1)] == [("1", "1", "0"), ("3", "1", "0")]
        assert stint.futures("1.2")[0].result()[0] == "3"
        assert stint.futures(2)[0].result() == "0"
    """)


def test_map_puts_a_chunk_of_calls_in_each_run(user, script):
    script(user, """
        assert list(stint.Executor().map(pow, range(5), [2] * 9, chunksize=2)) == [0, 1, 4, 9, 16]
        raised(ValueError, lambda: stint.Executor().map(abs, [1], chunksize=0))
        assert list(stint.Executor().map(abs, [-3])) == [3]
        assert [stint.futures(id)[0].result() for id in (1, 2)] == [[0, 1], 3]
    """)
    assert user.states(1) == ["completed"] * 3


def test_an_interrupted_map_leaves_its_runs_alone(user, script):
    script(user, """
        pool = stint.Executor(max_parallel=1)
        results = pool.map(time.sleep, [1000, 1000], timeout=0.01)
        raised(concurrent.futures.TimeoutError, lambda: next(results))
        while [run["state"] for run in stint.runs(1)] != ["running", "pending"]:
            assert "cancelled" not in [run["state"] for run in stint.runs(1)]
        pool.shutdown(wait=False, cancel_futures=True)
    """)
    assert user.states(1) == ["running", "cancelled"]


def test_it_works_over_ssh(me, box, script, python):
    profile = box.home / ".profile"
    profile.write_text(f"{profile.read_text()}PATH={python.parent}:$PATH\n")
    me.write("train.sh", "echo loss=$1")
    me.write("model.py", "def where(): return __file__\n")
    script(me, """
        import model
        sweep = stint.submit("train", params={"lr": [1, 2]})
        assert sweep.id == "box:1" and len(sweep.wait()) == 2
        assert [row["value"] for row in sweep.metrics()] == [1, 2]
        with stint.Executor() as pool, pool.together():
            place, bad = pool.submit(model.where), pool.submit(int, "x")
        assert "/scratch/runs/" in place.result() and place.id == "box:2.1"
        raised(ValueError, bad.result)
    """)


HYDRA_APP = """
    import hydra, os, pathlib
    @hydra.main(version_base="1.3", config_path="conf", config_name="config")
    def main(config):
        assert config.lr > 0, "the rate must be positive"
        out = pathlib.Path(hydra.core.hydra_config.HydraConfig.get().runtime.output_dir)
        frozen = hydra.utils.get_original_cwd() == os.environ["STINT_RUN_DIR"]
        (out / "result").write_text(f"{config.lr} {frozen}")
    if __name__ == "__main__":
        main()
"""


def test_hydra_sweeps_through_it_with_submitits_keys(on_cluster, python):
    user = on_cluster
    user.configure("")
    user.write("train.py", HYDRA_APP)
    user.write("conf/config.yaml", "lr: 1\nhydra: {sweep: {dir: multirun/a}}")
    keys = ["timeout_min=7", "cpus_per_task=2", "comment=mine", "submitit_folder=x"]
    words = ["-m", "hydra/launcher=stint", *(f"hydra.launcher.{key}" for key in keys)]
    done = user.command(python, "train.py", *words, "+hydra.launcher.tag=h", "lr=2,-1,3", status=1)
    assert "the rate must be positive" in done.stderr
    assert user.states(1) == ["completed", "failed", "completed"]
    assert (user.project / "multirun/a/2/result").read_text() == "3 True"
    run = user.json("show", "1.1")[0]
    assert (run["name"], run["tags"]) == ("train", ["h"])
    assert {"--time=7", "--cpus-per-task=2"} <= set(run["sbatch"].split())

"""modules, env, setup and per_host: what a node does before the program starts."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tools import conda_forge, unavailable


@pytest.fixture(params=["lmod", "environment-modules"])
def module_system(request):
    """The variables by which a shell with no rc files can find it. Lmod needs none."""
    # Debian's packages of the two exclude each other.
    if request.param == "environment-modules":
        return {"MODULESHOME": str(conda_forge("environment-modules"))}
    if not Path("/etc/profile.d/lmod.sh").exists():
        unavailable("Lmod is not installed")
    return {}


def offer_modules(user, variables):
    for name in ("cuda/11", "cuda/12", "stale/1"):
        lines = f"#%Module\nsetenv {name.split('/')[0].upper()}_MODULE {name}\n"
        user.write(user.folder / "modules" / name, lines)
    user.env.update(variables, MODULEPATH=str(user.folder / "modules"))


def test_modules_load_with_no_rc_files_before_env_and_setup(on_cluster, module_system):
    offer_modules(on_cluster, module_system)
    on_cluster.configure(
        """
        tasks:
          show:
            modules: ["cuda/{version}"]
            params: {version: 11}
            env: {SEEN: "env saw $CUDA_MODULE"}
            setup: export SEEN="$SEEN, then setup"
            nodes: 2
            run: echo "$SEEN"
    """
    )
    assert on_cluster.stint("run", "show").stdout.count("env saw cuda/11, then setup") == 2


def test_modules_of_the_submitting_shell_are_purged(user, module_system):
    offer_modules(user, module_system)
    home = module_system.get("MODULESHOME", "/usr/share/lmod/lmod")
    script = f"""source {home}/init/bash; module load stale; echo $STALE_MODULE
        stint run --modules cuda/12 -- sh -c 'echo "[$STALE_MODULE] $CUDA_MODULE"'"""
    assert user.command("bash", "-c", script).stdout == "stale/1\n[] cuda/12\n"


def test_a_missing_module_stops_the_run_and_is_named(user, module_system):
    offer_modules(user, module_system)
    result = user.stint("run", "--modules", "cuda/12,nccl/9", "--", "echo", "trained", status=1)
    assert "trained" not in result.stdout
    assert user.run(1)["state"] == "failed"
    assert "module load nccl/9" in user.run(1)["reason"]


def test_setup_can_call_module_as_a_prompt_does(user, module_system):
    offer_modules(user, module_system)
    shown = user.stint("run", "--setup", "module load cuda/11", "--", "printenv", "CUDA_MODULE")
    assert shown.stdout == "cuda/11\n"


def test_setup_lines_may_be_strict_and_may_ask_what_there_is(user):
    lines = ["set -euo pipefail", "command -v conda || export FOUND=no", "true"]
    words = [word for line in lines for word in ("--setup", line)]
    assert user.stint("run", *words, "--", "printenv", "FOUND").stdout == "no\n"


def test_setup_runs_once_a_node_and_every_rank_starts_from_its_state(anywhere):
    anywhere.write("sub/keep", "")
    anywhere.configure(
        """
        tasks:
          show:
            nodes: 2
            nproc_per_node: 2
            setup:
              - echo preparing
              - cd sub; umask 027; ulimit -n 200
              - export MADE=here
            run: echo "state ${PWD##*/} $(umask) $(ulimit -n) $MADE"
    """
    )
    output = anywhere.stint("run", "show").stdout
    assert (output.count("preparing"), output.count("state sub 0027 200 here")) == (2, 4)


@pytest.mark.parametrize(
    "line, status, named",
    [("ls /nowhere; true", 2, "setup: ls /nowhere"), ("exit 0", 1, "setup exited 0")],
)
def test_a_setup_that_breaks_off_is_never_a_completed_run(user, line, status, named):
    result = user.stint("run", "--setup", line, "--", "echo", "trained", status=status)
    assert "trained" not in result.stdout
    assert named in user.run(1)["reason"]


@pytest.mark.parametrize("setup", [[], ["--setup", "true"]])
def test_env_is_expanded_on_the_node_and_never_stored_expanded(on_cluster, setup):
    words = ["-e", "A=$SLURMD_NODENAME $TOKEN ${UNSET:-none} $$5", *setup, "--"]
    secret = {"TOKEN": "s3cr3t-value"}
    check = 'test "$A" = "$(hostname) $TOKEN none \\$5"'
    on_cluster.stint("run", *words, "sh", "-c", check, env=secret)
    on_cluster.command("grep", "-rq", secret["TOKEN"], on_cluster.store, status=1)


def test_a_parameter_in_env_stays_text_through_the_shell(user):
    @given(st.text("$`'\"; *!#~\nabé", max_size=12))
    def check(value):
        words = [f"v=<{value}>", "-e", "A={v}", "--setup", "true", "--", "printenv", "A"]
        assert user.stint("run", *words).stdout == f"<{value}>\n"

    check()


def test_per_host_follows_the_first_node_for_all_ranks_and_yields_to_flags(on_cluster):
    on_cluster.configure(
        """
        defaults:
          per_host:
            n2: {params: {batch: 64}, env: {KIND: large}}
            n3: {params: {batch: 8}, env: {KIND: small}}
        tasks:
          show:
            params: {batch: 32}
            env: {KIND: usual}
            run: echo "got $batch $KIND"
    """
    )

    def seen(*words):
        lines = on_cluster.stint("run", "show", *words).stdout.splitlines()
        return [line.split("got ")[1] for line in lines]

    assert seen("-x", "n[2-3]") == ["32 usual"]
    assert seen("-x", "n1", "-N", "2") == ["64 large"] * 2
    assert seen("-x", "n[1-2]", "batch=5") == ["5 small"]

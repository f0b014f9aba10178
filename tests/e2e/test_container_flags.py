"""What can only be seen on a command line here: Pyxis, which is not installed, and GPU flags."""

import pytest

# Pyxis adds options to srun. This notes them, and runs the step without a container.
PYXIS = """
    [[ $1 != --help ]] || { echo --container-image; exit; }
    kept=()
    for word; do
        case $word in --*container*) echo "$word" >>~/pyxis ;; *) kept+=("$word") ;; esac
    done
    exec $REAL "${kept[@]}"
"""


@pytest.mark.parametrize(
    "image, as_enroot_names_it",
    [("registry.example/team/torch:24", "registry.example#team/torch:24"), ("debian:12",) * 2],
)
def test_pyxis_gets_one_step_with_the_image_and_the_mounts(on_cluster, image, as_enroot_names_it):
    user = on_cluster
    user.wrap("srun", PYXIS)
    user.configure(
        f"defaults: {{container: {{image: '{image}', runtime: pyxis, mounts: '/opt:/in:ro',"
        " options: [--container-writable]}}"
    )
    script = 'echo "$RANK $PYTHONNOUSERSITE"'
    id = user.submit("-N2", "--nproc-per-node=2", "--", "sh", "-c", script)
    (run,) = user.finish(id)
    assert [user.output(id, "--rank", rank) for rank in range(4)] == [f"{n} 1\n" for n in range(4)]
    image_flag, mounts, *rest = (user.home / "pyxis").read_text().splitlines()
    assert image_flag == f"--container-image={as_enroot_names_it}"
    mounts = mounts.removeprefix("--container-mounts=").split(",")
    assert "/opt:/in:ro" in mounts
    assert any(run["dir"].startswith(mount.split(":")[-1]) for mount in mounts)
    assert rest == [
        "--container-workdir=/",
        "--no-container-remap-root",
        "--no-container-entrypoint",
        "--container-writable",
    ]


@pytest.mark.parametrize(
    "runtime, flags",
    [
        ("docker", ['--gpus="device=3,5"', "--network=host", "--ipc=host"]),
        ("podman", ["--device=nvidia.com/gpu=3", "--device=nvidia.com/gpu=5"]),
        ("apptainer", ["--nv"]),
    ],
)
def test_a_container_is_given_its_gpus_only(user, runtime, flags):
    user.wrap(
        runtime, '[[ $1 == run || $* == *exec* ]] || exit 0; printf "%s\\n" "$@" >~/seen; exit 1'
    )
    user.wrap("nvidia-smi", "exit 1")
    image = user.home if runtime == "apptainer" else "torch"
    user.configure(f"defaults: {{container: {{image: {image}, runtime: {runtime}}}}}")
    user.stint("run", "--gpus=2", "--", "true", env={"CUDA_VISIBLE_DEVICES": "3,5,7"}, status=1)
    assert set(flags) <= set((user.home / "seen").read_text().splitlines())


def test_the_reason_is_the_runtimes_error_and_not_what_follows_it(user):
    said = "Pulling\\ndocker: Error response: no device\\nlevel=error context canceled\\n"
    user.wrap("docker", f"[[ $1 == run ]] || exit 0; printf '{said}' >&2; exit 125")
    user.configure("defaults: {container: {image: torch, runtime: docker}}")
    user.stint("run", "--", "true", status=1)
    assert user.run(1)["reason"].endswith("Error response: no device")

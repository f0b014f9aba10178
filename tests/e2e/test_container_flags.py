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
    [
        ("registry.example/team/torch:24", "registry.example#team/torch:24"),
        ("debian:12",) * 2,
        ("docker.io/library/debian:12", "library/debian:12"),
    ],
)
def test_pyxis_gets_the_image_the_mounts_and_no_name_to_keep(on_cluster, image, as_enroot_names_it):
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
    assert "/opt:/in:ro" in mounts and "/tmp:/tmp" in mounts
    assert any(run["dir"].startswith(mount.split(":")[-1]) for mount in mounts)
    assert rest == [
        "--container-workdir=/",
        "--no-container-remap-root",
        "--no-container-entrypoint",
        "--container-writable",
    ]


def test_pyxis_gets_the_gpus_and_none_of_the_hosts_software(on_cluster):
    user = on_cluster
    # Enroot's hook for PyTorch images sets RANK for each of Slurm's tasks.
    user.wrap("srun", "export RANK=0\n" + PYXIS)
    user.configure("defaults: {container: 'debian:12'}")
    names = "$RANK $NVIDIA_VISIBLE_DEVICES $NVIDIA_DRIVER_CAPABILITIES $MINE"
    script = f'[ $RANK = 0 ] || echo "{names}|$LD_LIBRARY_PATH$CONDA_PREFIX$PYTHONHOME|$PATH"'
    host = dict.fromkeys(["LD_LIBRARY_PATH", "CONDA_PREFIX", "PYTHONHOME", "MINE"], "/host")
    user.stint("run", "--gpus=2", "--nproc-per-node=2", "--", "sh", "-c", script, env=host)
    driver = "compute,utility,video,graphics,compat32"
    assert user.output(1).startswith(f"[rank 1] 1 all {driver} /host||")
    assert str(user.bin) not in user.output(1)
    in_workers = ["--container=./image.sqsh", "--workers=1", "--", "true"]
    assert "Pyxis needs a job for each run" in user.refused("run", *in_workers)


def test_apptainer_comes_before_pyxis(on_cluster):
    on_cluster.wrap("srun", PYXIS)
    on_cluster.wrap("apptainer", 'echo "$*" >~/apptainer; exit 1')
    on_cluster.stint("run", "--container=debian:12", "--", "true", status=1)
    assert "docker://debian:12" in (on_cluster.home / "apptainer").read_text()
    assert not (on_cluster.home / "pyxis").exists()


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

"""Which GPUs a local run is given. There are none here, so tools and /sys are stand-ins."""

import os

import pytest
from support.tools import unavailable

NAMES = ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "HIP_VISIBLE_DEVICES"]
NAMES += ["ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"]
SHOW = ["--", "sh", "-c", f"env | grep -E '^({'|'.join(NAMES)})=' | sort"]
WITH_MIG = """
    [[ $1 == -L ]] || { printf '0\\n1\\n'; exit; }
    echo 'GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-aaaa)'
    echo '  MIG 3g.20gb     Device  0: (UUID: MIG-1111)'
    echo '  MIG 3g.20gb     Device  1: (UUID: MIG-2222)'
    echo 'GPU 1: NVIDIA A100-SXM4-40GB (UUID: GPU-bbbb)'
"""
# Node 0 is the CPU.
AMD = """
    mount -t tmpfs none /sys/class; cd /sys/class
    for n in 0 1 2; do
        mkdir -p kfd/kfd/topology/nodes/$n drm/renderD12$n/device
        printf "simd_count $n\\ndrm_render_minor 12$n\\n" >kfd/kfd/topology/nodes/$n/properties
        echo ${n}5 >drm/renderD12$n/device/gpu_busy_percent
    done
    cd "$OLDPWD"; exec stint "$@"
"""


@pytest.fixture
def bare(user):
    del user.env["CUDA_VISIBLE_DEVICES"]
    return user


def given(result):
    return dict(line.split("=") for line in result.stdout.splitlines())


def with_amd(user, *words, **options):
    if os.geteuid() != 0:
        unavailable("a stand-in for /sys needs root")
    return user.command("unshare", "--mount", "sh", "-ec", AMD, "sh", *words, **options)


def test_nvidias_numbers_are_those_of_the_bus_unless_the_user_listed_them(bare):
    bare.wrap("nvidia-smi", "[[ $1 != -L ]] && printf '0\\n1\\n'")
    by_bus = {"CUDA_VISIBLE_DEVICES": "0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    assert given(bare.stint("run", "--gpus=1", *SHOW)) == by_bus
    listed = {"CUDA_VISIBLE_DEVICES": "1"}
    assert given(bare.stint("run", "--gpus=1", *SHOW, env=listed)) == listed


def test_a_divided_gpu_counts_as_its_parts(bare):
    bare.wrap("nvidia-smi", WITH_MIG)
    assert bare.json("info")["gpu_ids"] == ["1", "MIG-1111", "MIG-2222"]


def test_a_failing_nvidia_smi_is_named_as_the_cause(bare):
    bare.wrap("nvidia-smi", "echo Failed to initialize NVML: version mismatch; exit 18")
    assert "nvidia-smi failed: Failed to initialize NVML" in bare.refused("run", "-G1", *SHOW)
    bare.stint("run", "--", "true")


@pytest.mark.parametrize("name", NAMES[2:])
def test_a_list_in_another_makers_variable_is_shared_out_in_it(bare, name):
    bare.stint("run", "-N2", "--gpus-per-node=1", *SHOW, env={name: "4,6"})
    assert [bare.output(1, "--rank", rank) for rank in (0, 1)] == [f"{name}=4\n", f"{name}=6\n"]


def test_intels_gpus_are_found(bare):
    bare.wrap("xpu-smi", "printf 'Device ID\\n0\\n1\\n'")
    assert given(bare.stint("run", "--gpus=2", *SHOW)) == {"ZE_AFFINITY_MASK": "0,1"}


def test_amds_gpus_are_found_and_hip_counts_among_those_that_rocm_shows(bare):
    assert given(with_amd(bare, "run", "--gpus=2", *SHOW)) == {"ROCR_VISIBLE_DEVICES": "0,1"}
    as_slurm_sets = {"CUDA_VISIBLE_DEVICES": "1,0", "ROCR_VISIBLE_DEVICES": "1,0"}
    seen = given(with_amd(bare, "run", "--gpus=1", *SHOW, env=as_slurm_sets))
    assert seen == {"CUDA_VISIBLE_DEVICES": "0", "ROCR_VISIBLE_DEVICES": "1"}


@pytest.mark.slow
def test_amds_load_is_measured(bare):
    until_measured = "until stint show 1 | grep -q '[0-9]% load'; do sleep 1; done"
    own = {"ROCR_VISIBLE_DEVICES": "1"}
    with_amd(bare, "run", "--gpus=1", "--", "sh", "-c", until_measured, env=own, timeout=100)
    assert "1 GPU: 25% load" in bare.stint("show", 1).stdout

"""The keys of Hydra's submitit launcher, as stint's settings. Any other key is one already."""

from __future__ import annotations

from typing import Any

SAME = (
    "account constraint cpus_per_task exclude gpus_per_node gres mem_per_cpu mem_per_gpu nodes "
    "partition qos setup"
).split()
RENAMED = {
    "name": ("job_name", "{}"),
    "timeout_min": ("time", "{}m"),
    "mem_gb": ("mem", "{}G"),
    "tasks_per_node": ("nproc_per_node", "{}"),
    "signal_delay_s": ("warn", "{}s"),
    "array_parallelism": ("max_parallel", "{}"),
}
FOR_SBATCH = ["comment", "cpus_per_gpu"]
WORKED_OUT = ["gpus_per_task", "max_num_timeout", "additional_parameters"]
# stint keeps the logs, with both streams.
NOT_NEEDED = ["submitit_folder", "stderr_to_stdout"]
SUBMITIT_KEYS = [*SAME, *RENAMED, *FOR_SBATCH, *WORKED_OUT, *NOT_NEEDED]


def settings_of(keys: Any) -> dict[str, Any]:
    given = {key: value for key, value in keys.items() if value not in (None, [], {})}
    settings = {key: given[key] for key in given if key in SAME or key not in SUBMITIT_KEYS}
    for key, (setting, form) in RENAMED.items():
        if key in given:
            settings[setting] = form.format(given[key])
    if "gpus_per_task" in given:
        settings["gpus_per_node"] = given["gpus_per_task"] * given.get("tasks_per_node", 1)
    if given.get("max_num_timeout"):
        settings = {"resumable": True, "max_attempts": given["max_num_timeout"] + 1, **settings}
    options = {key: given[key] for key in FOR_SBATCH if key in given}
    for key, value in {**options, **given.get("additional_parameters", {})}.items():
        flag = "--" + key.replace("_", "-")
        settings.setdefault("sbatch", []).append(flag if value is True else f"{flag}={value}")
    return settings

"""hydra/launcher=stint. Hydra imports this for every program, so stint itself is imported late."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn, JobStatus, configure_log, run_job, setup_globals
from hydra.plugins.launcher import Launcher
from omegaconf import OmegaConf, open_dict

from .keys import SUBMITIT_KEYS, settings_of

ConfigStore.instance().store(
    group="hydra/launcher",
    name="stint",
    node=dict.fromkeys(SUBMITIT_KEYS) | {"_target_": f"{__name__}.StintLauncher"},
    provider="stint",
)


def run_in_stint(singletons: Any, context: Any, task: Any, config: Any) -> Any:
    Singleton.set_state(singletons)
    setup_globals()
    with open_dict(config), contextlib.suppress(KeyError):
        OmegaConf.set_readonly(config.hydra.runtime, False)
        config.hydra.runtime.cwd = os.getcwd()  # get_original_cwd() leads to the frozen code.
        config.hydra.job.id = os.environ["STINT_RUN_ID"]
    job = run_job(
        hydra_context=context,
        task_function=task,
        config=config,
        job_dir_key="hydra.sweep.dir",
        job_subdir_key="hydra.sweep.subdir",
    )
    if job.status is not JobStatus.COMPLETED:
        raise job._return_value  # Hydra has caught it, and the run must fail.
    return job


def link_output(job: Any, sweep_folder: Path) -> None:
    """The job's folder is in its run's. Scripts look for it where other launchers put it."""
    hydra = job.hydra_cfg.hydra
    output = Path(hydra.runtime.output_dir)
    link = sweep_folder / output.name
    if output.is_dir() and not os.path.lexists(link):
        link.symlink_to(output)


class StintLauncher(Launcher):
    def __init__(self, **keys: Any) -> None:
        self.settings = settings_of(OmegaConf.to_container(OmegaConf.create(keys), resolve=True))

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.context, self.task, self.config = hydra_context, task_function, config

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> list[Any]:
        import stint

        setup_globals()
        configure_log(self.config.hydra.hydra_logging, self.config.hydra.verbose)
        sweep_folder = Path(self.config.hydra.sweep.dir)
        sweep_folder.mkdir(parents=True, exist_ok=True)
        configs = []
        for number, overrides in enumerate(job_overrides, initial_job_idx):
            loader = self.context.config_loader
            configs.append(loader.load_sweep_config(self.config, list(overrides)))
            with open_dict(configs[-1]):
                configs[-1].hydra.job.num = number
        pool = stint.Executor(**{"job_name": self.config.hydra.job.name, **self.settings})
        shared = Singleton.get_state(), self.context, self.task
        with pool.together():
            futures = [pool.submit(run_in_stint, *shared, config) for config in configs]
        jobs = []
        for overrides, future in zip(job_overrides, futures):
            if error := future.exception():
                jobs.append(JobReturn(overrides, status=JobStatus.FAILED, _return_value=error))
            else:
                jobs.append(future.result())
                link_output(jobs[-1], sweep_folder)
        return jobs

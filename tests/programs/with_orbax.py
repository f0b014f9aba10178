"""Orbax as its guide has it. Attempt 1 waits for the warning, and attempt 2 dies in a save."""

import os
import signal
import sys
import time

import jax
import numpy as np
import orbax.checkpoint as ocp

attempt = int(os.environ["STINT_ATTEMPT"])
jax.distributed.initialize()
options = ocp.CheckpointManagerOptions(save_interval_steps=10**9)
manager = ocp.CheckpointManager(os.path.abspath("out"), options=options)
state = {"count": np.zeros(1)}
step = manager.latest_step() or 0
if step:
    state = manager.restore(step, args=ocp.args.StandardRestore(state))
print("loaded", step, int(state["count"][0]), os.path.basename(os.getenv("STINT_CHECKPOINT", "-")))

while attempt == 1:
    step, state = step + 1, {"count": state["count"] + 1}
    manager.save(step, args=ocp.args.StandardSave(state))
    if manager.reached_preemption(step):
        manager.wait_until_finished()
        print("saved", step)
        break
    time.sleep(0.05)

if attempt == 2:

    def die_before_the_last_rename(event, arguments):
        if event == "os.rename" and str(arguments[1]).endswith(f"out/{step + 1}"):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(die_before_the_last_rename)
    manager.save(step + 1, args=ocp.args.StandardSave(state), force=True)
    manager.wait_until_finished()

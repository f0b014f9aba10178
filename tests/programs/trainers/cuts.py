"""Has the last rank alone warned at the steps in $CUTS, and killed at the step in $DEATH."""

import os
import signal


def interrupt(step):
    is_last = int(os.environ.get("RANK", 0)) == int(os.environ.get("WORLD_SIZE", 1)) - 1
    if is_last and str(step) in os.environ.get("CUTS", "").split():
        os.kill(os.getpid(), signal.SIGTERM)
    if is_last and str(step) == os.environ.get("DEATH") and not os.path.exists("died"):
        open("died", "w").close()
        os.kill(os.getpid(), signal.SIGKILL)

#pragma once

/* Processes of our control group that the kernel has killed for memory; 0 if it does not say. */
long oom_kill_count(void);

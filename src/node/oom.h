#pragma once

/*
 * How many processes of our control group the kernel has killed for memory; 0 if it does not say.
 */
long oom_kill_count(void);

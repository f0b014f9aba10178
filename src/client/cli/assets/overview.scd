# IDS

A submission is one call of *run* or *submit*, and its id is a counter: 42. It
has one run for each point of its sweep: 42.1, 42.2. Commands also take ranges,
as in 42.1-4,7. A run has one attempt for each stretch of its execution.

Commands that only read default to the project's latest submission, and take
*--job* _JOB\_ID_ in place of an id.

# EXIT STATUS

For one run, *run* and *wait* exit with the program's status, 124 on a timeout,
and 1 for any other end short of completed. For several runs they exit 0 or 1.
A usage or configuration error is 2. A failure of stint itself is 125.

# ENVIRONMENT

*STINT\_HOME*
	Holds the history. Default: _~/.local/state/stint_.

*STINT\_PROFILE*
	The profile to use where neither *-P* nor the task names one.

*NO\_COLOR*
	Turns colour off.

# FILES

_stint.yaml_
	The project's tasks, profiles and defaults.

_~/.config/stint/config.yaml_
	Your own profiles.

# SEE ALSO

*stint.yaml*(5), *sbatch*(1)

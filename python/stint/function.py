"""The program of a run that an Executor has submitted."""

from .call import main

# multiprocessing imports this again in the processes that a function starts.
if __name__ == "__main__":
    main()

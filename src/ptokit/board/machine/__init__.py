"""The state of a run: cores and their pipes, launches, tasks and signals, and the scheduler that moves them."""

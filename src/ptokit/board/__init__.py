"""The virtual board: memory, scheduler, checks, timing, and what each op means."""

"""How one op runs: its meaning is found, bound to windows, and handed to a pipe."""

"""`pto pypto`: the process that starts a command, and what it shares with the command's own processes."""

"""Does a run: gets its files from a commit or an upload, and validates or reviews them in a child process."""

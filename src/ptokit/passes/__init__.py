"""A file a pass, each with its contract on top. `pipeline` puts them in order."""

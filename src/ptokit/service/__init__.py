"""The board bot: a durable queue for each board, its API and dashboard, and its side of GitHub. Lowest first:

config, redaction   the config file; keeping tokens out of all text
state               the database and the folders
messages            commands, comments and issues
queue               a run's life, from its request to its answer
github, work        polling and posting; doing a run
service             the threads that keep all of that going
web, client         the HTTP server, and `pto submit`
"""

"""The board bot: a durable queue for each board, its API and dashboard, and its side of GitHub."""

"""The HTTP side: the API, the dashboard, and the checks on every request."""

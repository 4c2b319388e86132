"""The side that faces GitHub: the API client, the polling for commands and pushes, and the delivery of posts."""

"""A suite's results taken together, in each format, and kept up to date on the disk while it runs."""

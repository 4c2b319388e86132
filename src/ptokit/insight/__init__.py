"""Looking inside a run: why a number is wrong, why a kernel is slow, and the page that shows both."""

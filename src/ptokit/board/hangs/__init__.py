"""Says why a run cannot go on."""

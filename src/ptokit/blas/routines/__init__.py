"""The vendor's interface. A routine checks all of its arguments, and then hands them to a plan."""

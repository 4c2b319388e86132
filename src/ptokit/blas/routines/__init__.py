"""The vendor's face. A routine checks all of its arguments, and then hands them to a plan."""

"""The limits in ops' contracts, for the families that have many."""

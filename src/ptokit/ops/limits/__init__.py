"""The limits in ops' contracts: in `operands` those that many families share, and a file for each that has many."""

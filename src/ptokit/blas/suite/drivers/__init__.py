"""A driver turns a row into a call and its reference. Importing a module registers its drivers."""

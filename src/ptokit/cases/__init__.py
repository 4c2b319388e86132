"""The stored case: its JSON file and its arrays, how they are found, read and written, and how outputs are compared."""

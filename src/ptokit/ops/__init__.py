"""Each op, declared once. `declaration` says how; `families/` holds the tables."""

"""What the service stores: its records, the database that holds them, and its folders."""

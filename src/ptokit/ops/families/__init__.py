"""A module a family; importing one declares its ops."""

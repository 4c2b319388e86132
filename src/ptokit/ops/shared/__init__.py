"""What several families, or a family and its limits, have in common."""

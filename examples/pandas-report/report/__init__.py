"""A monthly sales report."""

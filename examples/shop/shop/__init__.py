"""Carts, shipping and labels for a small web shop."""

"""Takes money in and pays it out."""

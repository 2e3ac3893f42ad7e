"""The worker runs steps and reports facts. It gives no verdict."""

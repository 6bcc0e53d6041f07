"""The two clients, and the decisions that they share."""

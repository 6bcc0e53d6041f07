"""The engine that asks about the lines of a change."""

"""Running a sealed command in a Linux network namespace, whose only way out is the seal's proxy."""

"""What a call does, as generators of steps. No I/O."""

"""Recording an upstream's replies, and serving them again."""

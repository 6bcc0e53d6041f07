"""What is known of the live service, as functions with no I/O. It validates requests by itself."""

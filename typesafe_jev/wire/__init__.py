"""The wire format: encoding a request, checking a reply, classifying an error. No I/O."""

"""Working tools and short recipes. Run one offline with `jev-mock run -- python -m examples.NAME`."""

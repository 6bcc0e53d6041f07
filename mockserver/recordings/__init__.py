"""Recording the replies of a real server, which is called the upstream, and replaying them later."""

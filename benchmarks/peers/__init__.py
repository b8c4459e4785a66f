"""The same answers from other servers. Each app runs in an environment of its own."""

"""Query engines: the client, dialect and launch description of each."""

"""What a session starts out knowing."""

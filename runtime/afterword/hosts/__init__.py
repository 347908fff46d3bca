"""Agent hosts. An adapter turns a host's payloads into our events, and our answers back."""

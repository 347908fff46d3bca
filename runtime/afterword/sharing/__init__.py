"""Facts and rules as files in the repository, for a team to review and edit."""

"""Old names, until their last users have moved."""

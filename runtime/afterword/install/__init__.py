"""What every host's installer shares."""

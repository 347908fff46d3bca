"""What becomes of a branch's records when it lands, is renamed or is deleted."""

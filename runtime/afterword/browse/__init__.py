"""What a person looks through and decides on, for the terminal and the viewer alike."""

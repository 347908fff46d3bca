"""What is kept about each session: its row, its activity, its offers to capture, and the guard on its tools."""

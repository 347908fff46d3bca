"""One memory on several devices, through logs that they leave for each other."""

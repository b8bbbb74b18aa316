"""What a network is made of, and why it decides as it does. Results are plain data."""

"""What an analysis is, what analyses share, and a folder for each method."""

"""What the explorer's page can ask of a run. Every answer is in JSON's types."""

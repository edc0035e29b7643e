"""What `import bertspace` gives, and what the command line and the flows call."""

"""One module a section. Each has `section(facts) -> Section`."""

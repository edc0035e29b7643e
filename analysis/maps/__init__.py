"""Maps of words' uses, for the explorer, the report and exported pictures. A map stores nothing."""

"""Each type's mean vector, and the sums behind it, from which the segment experiment is computed too."""

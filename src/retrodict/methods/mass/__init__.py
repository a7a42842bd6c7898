"""Maps of mass from the shapes of galaxies."""

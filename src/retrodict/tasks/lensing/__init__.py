"""Mass maps: from galaxies as catalogues give them to what the methods need."""

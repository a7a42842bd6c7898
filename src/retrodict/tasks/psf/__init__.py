"""Where a PSF comes from: a file, a bead, a formula, a microscope or the stars in the field."""

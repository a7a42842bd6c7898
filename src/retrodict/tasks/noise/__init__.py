"""Reading the noise from the data themselves. Missing data are NaN throughout."""

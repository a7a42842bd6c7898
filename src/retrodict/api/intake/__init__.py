"""From arrays with units, uncertainties and coordinates to the plain ones that the tasks take."""

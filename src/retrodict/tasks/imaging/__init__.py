"""Images from visibilities and from modulated counts."""

"""Array types, tallies, protocols and errors: what every other layer stands on."""

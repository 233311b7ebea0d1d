"""Recording what a release lets users store and call, so that later ones are tested against it."""

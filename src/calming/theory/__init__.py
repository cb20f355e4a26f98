"""Information matrices, deviation bounds, smoothness constants and expansions."""

"""One robust fit, and many fast refits."""

"""What a scenario simulates: a model, how its data are drawn and how they are fitted."""

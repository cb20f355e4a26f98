"""The paper's appendices, and the matrix lemmas of Section 3."""

"""The engine as two graphs, for a program in any language: one listens, and one enrolls."""

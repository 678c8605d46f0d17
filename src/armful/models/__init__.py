"""Beliefs about the arms' means: independent, or joined by a Gaussian process."""

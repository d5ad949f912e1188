"""Views of a fitted model for people and for other programs."""

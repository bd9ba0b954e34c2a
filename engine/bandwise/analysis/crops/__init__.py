"""Views of a crop study: its accuracy, its experiments, its classes through the season, and its areas."""

"""Does enhancement help? Word errors and their intervals, feature distances, plots and the report."""

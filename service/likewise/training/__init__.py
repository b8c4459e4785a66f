"""Fitting, tuning, scoring and importing. Only this package and the report use scikit-learn."""

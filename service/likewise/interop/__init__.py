"""scikit-learn pipelines in and out."""

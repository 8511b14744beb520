"""Functions around the estimators: other models, pipelines, searches and planning."""

"""The only code that knows scikit-learn's ensembles, pipelines and searches."""

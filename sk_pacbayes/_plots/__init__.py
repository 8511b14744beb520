"""Pictures of certificates and fitted classifiers. matplotlib is imported when one is drawn."""

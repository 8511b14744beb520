"""The certificate: its fields, its arithmetic, its wording and its file format."""

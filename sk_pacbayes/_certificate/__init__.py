"""The certificate: its claims, their methods and proof, and its file format."""

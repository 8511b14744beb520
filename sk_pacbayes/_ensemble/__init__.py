"""The vote and the Gibbs classifier: voters, their weights and their bounds."""

"""A certificate for its readers: in words, on a page, in a picture and on the command line."""

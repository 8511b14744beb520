"""All that opens the files and the pickles of earlier releases."""

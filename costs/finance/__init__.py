"""What finance does to the books: corrections, statements and retention."""

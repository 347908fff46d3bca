"""Pure functions of text: index terms, stems, likeness and redaction."""

"""From a CSV file or a workbook to rows, a header, and the meaning of each column and cell."""

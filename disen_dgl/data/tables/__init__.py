"""From text and sheets to tables of cells, and from cells to numbers and dates."""

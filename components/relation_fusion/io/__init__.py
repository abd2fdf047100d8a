"""Text, JSON, tables, DocBins and atomic writes."""

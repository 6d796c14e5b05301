"""Figures, audits and documents, worked out from the store."""

"""Audits: random checks by a person, which turn the model's shares into ones with a known error."""

"""Turning a plan into text and records: the ledger, the stubs in the place of results, and the summary."""

"""Tool and retrieval spans as the steps of a history, for agents on any framework."""

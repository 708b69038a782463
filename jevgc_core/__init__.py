"""The collector, the archive, search and the Jev client. Imports no agent framework."""

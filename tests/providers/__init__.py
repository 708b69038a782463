"""Loopback servers that refuse what each model provider refuses, and the real clients aimed at them.

The models are scripted. docs/providers.md lists the rules and their sources.
"""

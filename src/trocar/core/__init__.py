"""The contracts that every procedure shares."""

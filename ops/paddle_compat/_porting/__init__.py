"""Paddle's rules for code that calls torch's operators, and an audit of such code."""

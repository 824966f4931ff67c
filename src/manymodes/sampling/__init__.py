"""Completions from vLLM, the built-in sampler or an endpoint, behind one interface."""

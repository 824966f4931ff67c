"""TypedThinker: a meta-thinker picks a reasoning type, and a reasoner applies it with examples."""

"""Which styles of reasoning the steps of an answer use, and whether training changed their mix."""

"""Problems made from templates, to probe how wording affects reasoning."""

"""Run folders: their stages, results and answers, and their earlier formats."""

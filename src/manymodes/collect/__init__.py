"""Trajectories for SFT: sampled from the model or a teacher, or ready-made."""

"""Sampling from a pretrained model, which writes plain text after some examples."""

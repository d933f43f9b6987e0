"""Decides every verdict, by comparing observations with the model."""

"""Definitions that engines and services share: the registry, versions and backend settings."""

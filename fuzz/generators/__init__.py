"""Generators of cases, each written once against `Draw`."""

"""Maintenance policies, and the tables that are due."""

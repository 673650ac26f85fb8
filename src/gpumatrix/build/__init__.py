"""Turns a lock into a Docker image or a venv."""

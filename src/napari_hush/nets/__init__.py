"""The networks, their inputs and their shipped weights."""

"""One change in many repos: which repos need it, making it, and what fixed those that it broke."""

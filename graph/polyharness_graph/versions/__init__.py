"""What the rules of all ecosystems and platforms build on."""

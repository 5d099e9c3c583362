"""Tab completion. Each shell's script hands the typed line to `poly __complete`, and shows what comes back."""

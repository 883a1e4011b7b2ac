"""The full-screen view of `approve` and `browse`. It only draws: the `Offer` that it is given reads and pins."""

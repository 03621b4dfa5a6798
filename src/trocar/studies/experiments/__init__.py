"""One module per `trocar study NAME`, each with `run(seed) -> Report`."""

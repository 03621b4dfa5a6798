"""Training the classifier that tells veins from arteries."""

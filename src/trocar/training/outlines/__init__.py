"""The networks that outline a lesion in a picture."""

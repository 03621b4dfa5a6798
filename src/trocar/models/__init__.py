"""Models of the patient and the tool, for any procedure to use."""

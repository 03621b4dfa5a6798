"""Models of depth against exposure. Each is a schema, so its fields are what a calibration stores."""

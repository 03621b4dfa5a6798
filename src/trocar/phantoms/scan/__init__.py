"""A torque-driven arm that holds an ultrasound probe over soft, breathing tissue."""

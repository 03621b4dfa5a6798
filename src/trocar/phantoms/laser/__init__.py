"""A CO2 laser, its footswitch and scanner, and tissue to cut. All values are ours unless said otherwise."""

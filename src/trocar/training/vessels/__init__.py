"""Training the networks that find vessels in ultrasound and near-infrared images."""

"""Finding vessels in ultrasound and near-infrared images, at run time."""

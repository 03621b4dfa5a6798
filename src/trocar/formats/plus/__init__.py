"""Files of the PLUS toolkit and 3D Slicer: tracked sequences and device-set configurations."""

"""A recorded file as a device."""

"""ROS 2 topics, spoken through DDS, so that no ROS installation is needed."""

"""Starting a real rclpy node on Fast DDS, confined to loopback."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from links.benches import DEADLINE_S

DOMAIN = 78
LOOPBACK_PROFILE = """<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors><transport_descriptor>
    <transport_id>loopback</transport_id><type>UDPv4</type>
    <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
  </transport_descriptor></transport_descriptors>
  <participant profile_name="loopback" is_default_profile="true"><rtps>
    <userTransports><transport_id>loopback</transport_id></userTransports>
    <useBuiltinTransports>false</useBuiltinTransports>
    <builtin>
      <metatrafficUnicastLocatorList><locator><udpv4><address>127.0.0.1</address></udpv4></locator>
      </metatrafficUnicastLocatorList>
      <initialPeersList><locator><udpv4><address>127.0.0.1</address></udpv4></locator></initialPeersList>
    </builtin>
  </rtps></participant>
</profiles>"""


@contextmanager
def rclpy_node(script, folder, *arguments):
    pytest.importorskip("cyclonedds")
    python = Path(sys.prefix, "ros-peer", "bin", "python")
    if not python.exists():
        pytest.skip(f"needs the dependency group ros-peer in an environment at {python.parents[1]}")
    (folder / "profile.xml").write_text(LOOPBACK_PROFILE)
    environment = {
        "HOME": str(folder),
        "OPENBLAS_NUM_THREADS": "1",
        "ROS_DOMAIN_ID": str(DOMAIN),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",  # As the profile says.
        "FASTDDS_DEFAULT_PROFILES_FILE": str(folder / "profile.xml"),
    }
    command = [python, Path(__file__).with_name(script), *arguments]
    process = subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    try:
        yield process
        if process.returncode is None:
            process.communicate(timeout=DEADLINE_S)
    finally:
        process.kill()

"""The paper's networks, and the measurements that apply to any torch module."""

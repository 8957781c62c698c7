"""The benchmark against peers. Run it with tools/against_peers.py."""

"""Running under pytest-xdist: its controller, its workers and the messages between them."""

"""What needs earlier frames: ids, steady axes and fused views."""

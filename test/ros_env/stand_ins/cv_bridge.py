"""Stands in for cv_bridge, which has no ROS 2 wheel, with the bag reader's decoder."""

from boxdet_ros.io.sources.images import image_array


class CvBridge:
    def imgmsg_to_cv2(self, img_msg, desired_encoding="passthrough"):
        assert desired_encoding == "passthrough"
        return image_array(img_msg)

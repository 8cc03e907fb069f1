# Azure Kinect.
color/image: /rgb/image_raw
color/camera_info: /rgb/camera_info
depth/image: /depth_to_rgb/image_raw
depth/camera_info: /depth_to_rgb/camera_info

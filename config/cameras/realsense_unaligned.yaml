# Depth as the sensor gives it; the node registers it through TF.
color/image: /camera/camera/color/image_raw
color/camera_info: /camera/camera/color/camera_info
depth/image: /camera/camera/depth/image_rect_raw
depth/camera_info: /camera/camera/depth/camera_info

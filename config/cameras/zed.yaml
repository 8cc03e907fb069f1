# ZED wrapper 5.1 and later.
color/image: /zed/zed_node/rgb/color/rect/image
color/camera_info: /zed/zed_node/rgb/color/rect/camera_info
depth/image: /zed/zed_node/depth/depth_registered
depth/camera_info: /zed/zed_node/depth/camera_info

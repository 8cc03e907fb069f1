# The RGB-D camera of Gazebo's demos.
color/image: /rgbd_camera/image
color/camera_info: /rgbd_camera/camera_info
depth/image: /rgbd_camera/depth_image
depth/camera_info: /rgbd_camera/camera_info

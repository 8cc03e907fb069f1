"""Installs with pip, and with colcon as an ament_python package."""

from glob import glob

from setuptools import find_packages, setup

SHARE = "share/boxdet_ros"

setup(
    name="boxdet_ros",
    version="0.6.0",
    description="Finds cardboard boxes in RGB-D frames, and publishes their pose, size and grasps.",
    license="Apache-2.0",
    python_requires=">=3.10",  # the node runs in the Python of its ROS distribution, which on Humble is 3.10
    packages=find_packages(include=["boxdet_ros", "boxdet_ros.*"]),
    # boxdet_ros/models is a link to models/.
    package_data={
        "boxdet_ros": [
            "py.typed",
            "models/*.onnx",
            "models/*.safetensors",
            "models/*.md",
            "models/*.json",
            "io/msg/*/*.msg",
        ]
    },
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/boxdet_ros"]),
        (SHARE, ["package.xml"]),
        (f"{SHARE}/launch", glob("launch/*.launch.py")),
        (f"{SHARE}/config", glob("config/*.*")),
        (f"{SHARE}/config/cameras", glob("config/cameras/*.yaml")),
    ],
    install_requires=[
        "coverage>=7.6.1",  # Numba imports it if it is there, and fails on an older one
        "faster-coco-eval>=1.6",
        "numba>=0.59,<0.69",
        "numpy>=1.22",
        "onnxruntime>=1.17",
        "opencv-python-headless>=4.5",
        "pillow>=9",
        "pydantic>=2.7,<3",
        "pyyaml>=5.4",
        "rich>=13",
        "rosbags>=0.11",
        "scipy>=1.8",
    ],
    extras_require={
        "train": [
            "matplotlib>=3.6",
            "onnx>=1.15",
            "safetensors>=0.4",
            "scikit-posthocs>=0.9",
            "timm>=1.0.9",
            "torch>=2.6",
        ],
        "view": ["open3d>=0.18"],
    },
    entry_points={
        "console_scripts": [
            "boxdet = boxdet_ros.cli.main:main",
            "detector = boxdet_ros.ros.node:main",
            "planning_scene = boxdet_ros.ros.planning_scene:main",
            "player = boxdet_ros.ros.player:main",
            "viewer = boxdet_ros.ros.viewer:main",
        ]
    },
    zip_safe=False,
)

"""The joints that capture reports and that every model reads."""

JOINT_NAMES = (
    "head",
    "left_shoulder",
    "right_shoulder",
    "left_elbow",
    "right_elbow",
    "left_wrist",
    "right_wrist",
    "left_hip",
    "right_hip",
    "left_knee",
    "right_knee",
    "left_ankle",
    "right_ankle",
)
JOINT_COUNT = len(JOINT_NAMES)

HEAD = 0
LEFT_SHOULDER, RIGHT_SHOULDER = 1, 2
LEFT_ELBOW, RIGHT_ELBOW = 3, 4
LEFT_WRIST, RIGHT_WRIST = 5, 6
LEFT_HIP, RIGHT_HIP = 7, 8
LEFT_KNEE, RIGHT_KNEE = 9, 10
LEFT_ANKLE, RIGHT_ANKLE = 11, 12

# The same joint on the other side of the body.
MIRRORED = (0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11)

# Each limb bone as (inner joint, outer joint), inner bones first.
LIMB_BONES = (
    (LEFT_SHOULDER, LEFT_ELBOW),
    (RIGHT_SHOULDER, RIGHT_ELBOW),
    (LEFT_HIP, LEFT_KNEE),
    (RIGHT_HIP, RIGHT_KNEE),
    (LEFT_ELBOW, LEFT_WRIST),
    (RIGHT_ELBOW, RIGHT_WRIST),
    (LEFT_KNEE, LEFT_ANKLE),
    (RIGHT_KNEE, RIGHT_ANKLE),
)
TORSO_BONES = (
    (LEFT_SHOULDER, RIGHT_SHOULDER),
    (LEFT_HIP, RIGHT_HIP),
    (LEFT_HIP, LEFT_SHOULDER),
    (RIGHT_HIP, RIGHT_SHOULDER),
)
BONES = TORSO_BONES + LIMB_BONES

# A joint whose confidence is below this was estimated, not seen.
SEEN_CONFIDENCE = 0.5

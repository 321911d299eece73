from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
ENCODING_BGR8: Encoding
ENCODING_DEPTH16: Encoding
ENCODING_DEPTH32F: Encoding
ENCODING_FILE: Encoding
ENCODING_RGB8: Encoding
ENCODING_UNSPECIFIED: Encoding
EVENT_KIND_APPEARED: EventKind
EVENT_KIND_MOVED: EventKind
EVENT_KIND_REMOVED: EventKind
EVENT_KIND_UNSPECIFIED: EventKind
SOURCE_STATE_ENDED: SourceState
SOURCE_STATE_STARTING: SourceState
SOURCE_STATE_STREAMING: SourceState
SOURCE_STATE_UNAVAILABLE: SourceState
SOURCE_STATE_UNSPECIFIED: SourceState

class Detection(_message.Message):
    __slots__ = ["box", "centroid", "handled", "hypotheses", "inferred", "label", "mask", "points", "region", "track_id", "truncated"]
    BOX_FIELD_NUMBER: _ClassVar[int]
    CENTROID_FIELD_NUMBER: _ClassVar[int]
    HANDLED_FIELD_NUMBER: _ClassVar[int]
    HYPOTHESES_FIELD_NUMBER: _ClassVar[int]
    INFERRED_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    MASK_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    REGION_FIELD_NUMBER: _ClassVar[int]
    TRACK_ID_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    box: OrientedBox
    centroid: Vector3
    handled: bool
    hypotheses: _containers.RepeatedCompositeFieldContainer[Hypothesis]
    inferred: bool
    label: str
    mask: Mask
    points: _containers.RepeatedScalarFieldContainer[float]
    region: Region
    track_id: int
    truncated: bool
    def __init__(self, track_id: _Optional[int] = ..., label: _Optional[str] = ..., hypotheses: _Optional[_Iterable[_Union[Hypothesis, _Mapping]]] = ..., box: _Optional[_Union[OrientedBox, _Mapping]] = ..., centroid: _Optional[_Union[Vector3, _Mapping]] = ..., region: _Optional[_Union[Region, _Mapping]] = ..., truncated: bool = ..., mask: _Optional[_Union[Mask, _Mapping]] = ..., points: _Optional[_Iterable[float]] = ..., inferred: bool = ..., handled: bool = ...) -> None: ...

class DetectionFrame(_message.Message):
    __slots__ = ["capture_time", "coordinate_frame", "detections", "empty_reason", "events", "frame_name", "image_height", "image_width", "model_id", "run_id", "sequence", "support_plane", "timings", "too_many_objects"]
    CAPTURE_TIME_FIELD_NUMBER: _ClassVar[int]
    COORDINATE_FRAME_FIELD_NUMBER: _ClassVar[int]
    DETECTIONS_FIELD_NUMBER: _ClassVar[int]
    EMPTY_REASON_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    FRAME_NAME_FIELD_NUMBER: _ClassVar[int]
    IMAGE_HEIGHT_FIELD_NUMBER: _ClassVar[int]
    IMAGE_WIDTH_FIELD_NUMBER: _ClassVar[int]
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    SUPPORT_PLANE_FIELD_NUMBER: _ClassVar[int]
    TIMINGS_FIELD_NUMBER: _ClassVar[int]
    TOO_MANY_OBJECTS_FIELD_NUMBER: _ClassVar[int]
    capture_time: _timestamp_pb2.Timestamp
    coordinate_frame: str
    detections: _containers.RepeatedCompositeFieldContainer[Detection]
    empty_reason: str
    events: _containers.RepeatedCompositeFieldContainer[Event]
    frame_name: str
    image_height: int
    image_width: int
    model_id: str
    run_id: str
    sequence: int
    support_plane: SupportPlane
    timings: Timings
    too_many_objects: bool
    def __init__(self, frame_name: _Optional[str] = ..., capture_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., sequence: _Optional[int] = ..., run_id: _Optional[str] = ..., coordinate_frame: _Optional[str] = ..., model_id: _Optional[str] = ..., support_plane: _Optional[_Union[SupportPlane, _Mapping]] = ..., detections: _Optional[_Iterable[_Union[Detection, _Mapping]]] = ..., events: _Optional[_Iterable[_Union[Event, _Mapping]]] = ..., timings: _Optional[_Union[Timings, _Mapping]] = ..., empty_reason: _Optional[str] = ..., image_width: _Optional[int] = ..., image_height: _Optional[int] = ..., too_many_objects: bool = ...) -> None: ...

class Event(_message.Message):
    __slots__ = ["kind", "label", "position", "time", "track_id"]
    KIND_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    TRACK_ID_FIELD_NUMBER: _ClassVar[int]
    kind: EventKind
    label: str
    position: Vector3
    time: _timestamp_pb2.Timestamp
    track_id: int
    def __init__(self, kind: _Optional[_Union[EventKind, str]] = ..., track_id: _Optional[int] = ..., label: _Optional[str] = ..., position: _Optional[_Union[Vector3, _Mapping]] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ForgetRequest(_message.Message):
    __slots__ = ["label"]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    label: str
    def __init__(self, label: _Optional[str] = ...) -> None: ...

class ForgetResponse(_message.Message):
    __slots__ = ["model_id"]
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    def __init__(self, model_id: _Optional[str] = ...) -> None: ...

class GetDetectionsRequest(_message.Message):
    __slots__ = ["captured_after", "selection"]
    CAPTURED_AFTER_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    captured_after: _timestamp_pb2.Timestamp
    selection: Selection
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., captured_after: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class GetStatusRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetStatusResponse(_message.Message):
    __slots__ = ["frame_age_ms", "frames_dropped", "frames_per_second", "frames_processed", "labels", "model_id", "reason", "run_id", "source", "state", "timings", "version"]
    FRAMES_DROPPED_FIELD_NUMBER: _ClassVar[int]
    FRAMES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    FRAMES_PROCESSED_FIELD_NUMBER: _ClassVar[int]
    FRAME_AGE_MS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TIMINGS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    frame_age_ms: float
    frames_dropped: int
    frames_per_second: float
    frames_processed: int
    labels: _containers.RepeatedScalarFieldContainer[str]
    model_id: str
    reason: str
    run_id: str
    source: str
    state: SourceState
    timings: Timings
    version: str
    def __init__(self, source: _Optional[str] = ..., state: _Optional[_Union[SourceState, str]] = ..., reason: _Optional[str] = ..., frame_age_ms: _Optional[float] = ..., frames_per_second: _Optional[float] = ..., frames_processed: _Optional[int] = ..., frames_dropped: _Optional[int] = ..., timings: _Optional[_Union[Timings, _Mapping]] = ..., labels: _Optional[_Iterable[str]] = ..., model_id: _Optional[str] = ..., run_id: _Optional[str] = ..., version: _Optional[str] = ...) -> None: ...

class Hypothesis(_message.Message):
    __slots__ = ["label", "score"]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    label: str
    score: float
    def __init__(self, label: _Optional[str] = ..., score: _Optional[float] = ...) -> None: ...

class Intrinsics(_message.Message):
    __slots__ = ["cx", "cy", "distortion", "fx", "fy"]
    CX_FIELD_NUMBER: _ClassVar[int]
    CY_FIELD_NUMBER: _ClassVar[int]
    DISTORTION_FIELD_NUMBER: _ClassVar[int]
    FX_FIELD_NUMBER: _ClassVar[int]
    FY_FIELD_NUMBER: _ClassVar[int]
    cx: float
    cy: float
    distortion: _containers.RepeatedScalarFieldContainer[float]
    fx: float
    fy: float
    def __init__(self, fx: _Optional[float] = ..., fy: _Optional[float] = ..., cx: _Optional[float] = ..., cy: _Optional[float] = ..., distortion: _Optional[_Iterable[float]] = ...) -> None: ...

class KnownObject(_message.Message):
    __slots__ = ["label", "pretrained", "taught_views", "thumbnail"]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    PRETRAINED_FIELD_NUMBER: _ClassVar[int]
    TAUGHT_VIEWS_FIELD_NUMBER: _ClassVar[int]
    THUMBNAIL_FIELD_NUMBER: _ClassVar[int]
    label: str
    pretrained: bool
    taught_views: int
    thumbnail: bytes
    def __init__(self, label: _Optional[str] = ..., pretrained: bool = ..., taught_views: _Optional[int] = ..., thumbnail: _Optional[bytes] = ...) -> None: ...

class ListObjectsRequest(_message.Message):
    __slots__ = ["thumbnails"]
    THUMBNAILS_FIELD_NUMBER: _ClassVar[int]
    thumbnails: bool
    def __init__(self, thumbnails: bool = ...) -> None: ...

class ListObjectsResponse(_message.Message):
    __slots__ = ["objects"]
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    objects: _containers.RepeatedCompositeFieldContainer[KnownObject]
    def __init__(self, objects: _Optional[_Iterable[_Union[KnownObject, _Mapping]]] = ...) -> None: ...

class Mask(_message.Message):
    __slots__ = ["run_lengths"]
    RUN_LENGTHS_FIELD_NUMBER: _ClassVar[int]
    run_lengths: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, run_lengths: _Optional[_Iterable[int]] = ...) -> None: ...

class OrientedBox(_message.Message):
    __slots__ = ["pose", "size"]
    POSE_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    pose: Pose
    size: Vector3
    def __init__(self, pose: _Optional[_Union[Pose, _Mapping]] = ..., size: _Optional[_Union[Vector3, _Mapping]] = ...) -> None: ...

class Picture(_message.Message):
    __slots__ = ["data", "encoding", "height", "width"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    encoding: Encoding
    height: int
    width: int
    def __init__(self, encoding: _Optional[_Union[Encoding, str]] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., data: _Optional[bytes] = ...) -> None: ...

class Pose(_message.Message):
    __slots__ = ["orientation", "position"]
    ORIENTATION_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    orientation: Quaternion
    position: Vector3
    def __init__(self, position: _Optional[_Union[Vector3, _Mapping]] = ..., orientation: _Optional[_Union[Quaternion, _Mapping]] = ...) -> None: ...

class PushFramesRequest(_message.Message):
    __slots__ = ["frame"]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    frame: RgbdFrame
    def __init__(self, frame: _Optional[_Union[RgbdFrame, _Mapping]] = ...) -> None: ...

class PushFramesResponse(_message.Message):
    __slots__ = ["frames"]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    frames: int
    def __init__(self, frames: _Optional[int] = ...) -> None: ...

class Quaternion(_message.Message):
    __slots__ = ["w", "x", "y", "z"]
    W_FIELD_NUMBER: _ClassVar[int]
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    Z_FIELD_NUMBER: _ClassVar[int]
    w: float
    x: float
    y: float
    z: float
    def __init__(self, x: _Optional[float] = ..., y: _Optional[float] = ..., z: _Optional[float] = ..., w: _Optional[float] = ...) -> None: ...

class RecognizeRequest(_message.Message):
    __slots__ = ["frame", "selection"]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    frame: RgbdFrame
    selection: Selection
    def __init__(self, frame: _Optional[_Union[RgbdFrame, _Mapping]] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ...) -> None: ...

class Region(_message.Message):
    __slots__ = ["height", "width", "x", "y"]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    height: int
    width: int
    x: int
    y: int
    def __init__(self, x: _Optional[int] = ..., y: _Optional[int] = ..., width: _Optional[int] = ..., height: _Optional[int] = ...) -> None: ...

class RgbdFrame(_message.Message):
    __slots__ = ["base_from_camera", "capture_time", "color", "depth", "depth_unit", "intrinsics", "name"]
    BASE_FROM_CAMERA_FIELD_NUMBER: _ClassVar[int]
    CAPTURE_TIME_FIELD_NUMBER: _ClassVar[int]
    COLOR_FIELD_NUMBER: _ClassVar[int]
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    DEPTH_UNIT_FIELD_NUMBER: _ClassVar[int]
    INTRINSICS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    base_from_camera: Pose
    capture_time: _timestamp_pb2.Timestamp
    color: Picture
    depth: Picture
    depth_unit: float
    intrinsics: Intrinsics
    name: str
    def __init__(self, color: _Optional[_Union[Picture, _Mapping]] = ..., depth: _Optional[_Union[Picture, _Mapping]] = ..., intrinsics: _Optional[_Union[Intrinsics, _Mapping]] = ..., depth_unit: _Optional[float] = ..., capture_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., base_from_camera: _Optional[_Union[Pose, _Mapping]] = ..., name: _Optional[str] = ...) -> None: ...

class Selection(_message.Message):
    __slots__ = ["labels", "masks", "min_score", "points"]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    MASKS_FIELD_NUMBER: _ClassVar[int]
    MIN_SCORE_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    labels: _containers.RepeatedScalarFieldContainer[str]
    masks: bool
    min_score: float
    points: bool
    def __init__(self, labels: _Optional[_Iterable[str]] = ..., min_score: _Optional[float] = ..., masks: bool = ..., points: bool = ...) -> None: ...

class SupportPlane(_message.Message):
    __slots__ = ["normal", "offset", "outline"]
    NORMAL_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    OUTLINE_FIELD_NUMBER: _ClassVar[int]
    normal: Vector3
    offset: float
    outline: _containers.RepeatedCompositeFieldContainer[Vector3]
    def __init__(self, normal: _Optional[_Union[Vector3, _Mapping]] = ..., offset: _Optional[float] = ..., outline: _Optional[_Iterable[_Union[Vector3, _Mapping]]] = ...) -> None: ...

class TeachRequest(_message.Message):
    __slots__ = ["label", "seconds", "sequence", "track_id"]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    TRACK_ID_FIELD_NUMBER: _ClassVar[int]
    label: str
    seconds: float
    sequence: int
    track_id: int
    def __init__(self, label: _Optional[str] = ..., track_id: _Optional[int] = ..., seconds: _Optional[float] = ..., sequence: _Optional[int] = ...) -> None: ...

class TeachResponse(_message.Message):
    __slots__ = ["model_id", "views"]
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    views: int
    def __init__(self, views: _Optional[int] = ..., model_id: _Optional[str] = ...) -> None: ...

class Timings(_message.Message):
    __slots__ = ["classify_ms", "describe_ms", "segment_ms", "total_ms", "track_ms"]
    CLASSIFY_MS_FIELD_NUMBER: _ClassVar[int]
    DESCRIBE_MS_FIELD_NUMBER: _ClassVar[int]
    SEGMENT_MS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_MS_FIELD_NUMBER: _ClassVar[int]
    TRACK_MS_FIELD_NUMBER: _ClassVar[int]
    classify_ms: float
    describe_ms: float
    segment_ms: float
    total_ms: float
    track_ms: float
    def __init__(self, total_ms: _Optional[float] = ..., segment_ms: _Optional[float] = ..., track_ms: _Optional[float] = ..., describe_ms: _Optional[float] = ..., classify_ms: _Optional[float] = ...) -> None: ...

class Vector3(_message.Message):
    __slots__ = ["x", "y", "z"]
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    Z_FIELD_NUMBER: _ClassVar[int]
    x: float
    y: float
    z: float
    def __init__(self, x: _Optional[float] = ..., y: _Optional[float] = ..., z: _Optional[float] = ...) -> None: ...

class WatchDetectionsRequest(_message.Message):
    __slots__ = ["max_rate", "selection"]
    MAX_RATE_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    max_rate: float
    selection: Selection
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., max_rate: _Optional[float] = ...) -> None: ...

class Encoding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class EventKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class SourceState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

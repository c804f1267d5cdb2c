"""Devices, contexts, memory, streams, events and callbacks."""

from pyacl import api as _api
from pyacl.acl import _host, _status, _threads

get_device_count = _status.value_and_status(_api.aclrtGetDeviceCount, 0)
get_run_mode = _status.value_and_status(_api.aclrtGetRunMode, 0)
get_device = _status.value_and_status(_api.aclrtGetDevice, -1)
set_device = _status.status(_api.aclrtSetDevice)
reset_device = _status.status(_api.aclrtResetDevice)
synchronize_device = _status.status(_api.aclrtSynchronizeDevice)
synchronize_device_with_timeout = _status.status(_api.aclrtSynchronizeDeviceWithTimeout)
device_can_access_peer = _status.value_and_status(_api.aclrtDeviceCanAccessPeer, 0)
device_enable_peer_access = _status.status(_api.aclrtDeviceEnablePeerAccess)
device_disable_peer_access = _status.status(_api.aclrtDeviceDisablePeerAccess)

create_context = _status.value_and_status(_api.aclrtCreateContext, 0)
destroy_context = _status.status(_api.aclrtDestroyContext)
get_context = _status.value_and_status(_api.aclrtGetCurrentContext, 0)
set_context = _status.status(_api.aclrtSetCurrentContext)

malloc = _status.value_and_status(_api.aclrtMalloc, 0)
malloc_cached = _status.value_and_status(_api.aclrtMallocCached, 0)
malloc_host = _status.value_and_status(_api.aclrtMallocHost, 0)
free = _status.status(_host.free)
free_host = _status.status(_host.free_host)
get_mem_info = _status.values_and_status(_api.aclrtGetMemInfo, 2)
mem_flush = _status.status(_api.aclrtMemFlush)
mem_invalidate = _status.status(_api.aclrtMemInvalidate)
memcpy = _status.status(_api.aclrtMemcpy)
memcpy_async = _status.status(_api.aclrtMemcpyAsync)
memcpy2d = _status.status(_api.aclrtMemcpy2d)
memcpy2d_async = _status.status(_api.aclrtMemcpy2dAsync)
memset = _status.status(_host.memset)
memset_async = _status.status(_host.memset_async)

create_stream = _status.value_and_status(_api.aclrtCreateStream, 0)
create_stream_with_config = _status.value_and_status(_api.aclrtCreateStreamWithConfig, 0)
destroy_stream = _status.status(_api.aclrtDestroyStream)
destroy_stream_force = _status.status(_api.aclrtDestroyStreamForce)
synchronize_stream = _status.status(_api.aclrtSynchronizeStream)
synchronize_stream_with_timeout = _status.status(_api.aclrtSynchronizeStreamWithTimeout)
stream_query = _status.value_and_status(_api.aclrtStreamQuery, _api.ACL_STREAM_STATUS_RESERVED)
set_stream_failure_mode = _status.status(_api.aclrtSetStreamFailureMode)

create_event = _status.value_and_status(_api.aclrtCreateEvent, 0)
create_event_with_flag = _status.value_and_status(_api.aclrtCreateEventWithFlag, 0)
create_event_ex_with_flag = _status.value_and_status(_api.aclrtCreateEventExWithFlag, 0)
destroy_event = _status.status(_api.aclrtDestroyEvent)
record_event = _status.status(_api.aclrtRecordEvent)
reset_event = _status.status(_api.aclrtResetEvent)
stream_wait_event = _status.status(_api.aclrtStreamWaitEvent)
synchronize_event = _status.status(_api.aclrtSynchronizeEvent)
synchronize_event_with_timeout = _status.status(_api.aclrtSynchronizeEventWithTimeout)
query_event = _status.value_and_status(_api.aclrtQueryEvent, _api.ACL_EVENT_STATUS_RESERVED)
query_event_status = _status.value_and_status(
    _api.aclrtQueryEventStatus, _api.ACL_EVENT_RECORDED_STATUS_NOT_READY
)
query_event_wait_status = _status.value_and_status(
    _api.aclrtQueryEventWaitStatus, _api.ACL_EVENT_WAIT_STATUS_RESERVED
)
event_elapsed_time = _status.value_and_status(_api.aclrtEventElapsedTime, 0.0)

subscribe_report = _status.status(_api.aclrtSubscribeReport)
unsubscribe_report = _status.status(_api.aclrtUnSubscribeReport)
launch_callback = _status.status(_api.aclrtLaunchCallback)
process_report = _status.status(_threads.process_report)

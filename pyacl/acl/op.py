"""Single operators, called by the name of their type."""

from pyacl import api as _api
from pyacl.acl import _status

set_model_dir = _status.status(_api.aclopSetModelDir)
execute = execute_v2 = _status.status(_api.aclopExecuteV2)
cast = _status.status(_api.aclopCast)

create_handle = _status.value_and_status(_api.aclopCreateHandle, 0)
create_handle_for_cast = _status.value_and_status(_api.aclopCreateHandleForCast, 0)
execute_with_handle = _status.status(_api.aclopExecWithHandle)
destroy_handle = _status.status(_api.aclopDestroyHandle)

create_attr = _status.value(_api.aclopCreateAttr, 0)
destroy_attr = _status.status(_api.aclopDestroyAttr)
set_attr_bool = _status.status(_api.aclopSetAttrBool)
set_attr_int = _status.status(_api.aclopSetAttrInt)
set_attr_float = _status.status(_api.aclopSetAttrFloat)
set_attr_string = _status.status(_api.aclopSetAttrString)
set_attr_data_type = _status.status(_api.aclopSetAttrDataType)
set_attr_list_bool = _status.status(_api.aclopSetAttrListBool)
set_attr_list_int = _status.status(_api.aclopSetAttrListInt)
set_attr_list_float = _status.status(_api.aclopSetAttrListFloat)
set_attr_list_string = _status.status(_api.aclopSetAttrListString)
set_attr_list_list_int = _status.status(_api.aclopSetAttrListListInt)

"""The calling convention of existing `import acl` scripts.

Nothing raises. A status is returned, last in a tuple where there are other results, and a call
that returns only a value gives 0 or None when it fails. `get_recent_err_msg()` says why. Handles
and addresses are ints.
"""

import logging
import operator

from pyacl import api as _api
from pyacl._bindings.marshal import Text as _Text
from pyacl.acl import _status
from pyacl.acl import op as op
from pyacl.acl import rt as rt
from pyacl.acl import util as util
from pyacl.acl._status import get_recent_err_msg as get_recent_err_msg

_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR)
_logger = logging.getLogger("acl")
_logger.addHandler(logging.NullHandler())


@_status.status
def init(config_path: _Text = None) -> None:
    """Starts the runtime. The file, if one is named, holds a JSON object of settings."""
    _api.aclInit(config_path)


@_status.status
def app_log(level: int, message: str) -> None:
    """Writes to the `acl` logger. Levels 0 to 3 are debug, info, warning and error."""
    if not 0 <= operator.index(level) < len(_LEVELS):
        raise ValueError(f"level is {level}; pass 0 (debug) to 3 (error)")
    _logger.log(_LEVELS[level], "%s", message)


finalize = _status.status(_api.aclFinalize)
get_soc_name = _status.value(_api.aclrtGetSocName, None)
get_version = _status.values_and_status(_api.aclrtGetVersion, 3)
data_type_size = _status.value(_api.aclDataTypeSize, 0)
float16_to_float = _status.value(_api.aclFloat16ToFloat, 0.0)
float_to_float16 = _status.value(_api.aclFloatToFloat16, 0)

create_tensor_desc = _status.value(_api.aclCreateTensorDesc, 0)
destroy_tensor_desc = _status.status(_api.aclDestroyTensorDesc)
get_tensor_desc_type = _status.value(_api.aclGetTensorDescType, _api.ACL_DT_UNDEFINED)
get_tensor_desc_format = _status.value(_api.aclGetTensorDescFormat, _api.ACL_FORMAT_UNDEFINED)
get_tensor_desc_size = _status.value(_api.aclGetTensorDescSize, 0)
get_tensor_desc_element_count = _status.value(_api.aclGetTensorDescElementCount, 0)
get_tensor_desc_num_dims = _status.value(_api.aclGetTensorDescNumDims, 0)
get_tensor_desc_dim = _status.value(_api.aclGetTensorDescDim, -1)
get_tensor_desc_dim_v2 = _status.value_and_status(_api.aclGetTensorDescDimV2, -1)
get_tensor_desc_name = _status.value(_api.aclGetTensorDescName, "")
set_tensor_desc_name = _status.status(_api.aclSetTensorDescName)
set_tensor_format = _status.status(_api.aclSetTensorFormat)
set_tensor_shape = _status.status(_api.aclSetTensorShape)
set_tensor_origin_format = _status.status(_api.aclSetTensorOriginFormat)
set_tensor_origin_shape = _status.status(_api.aclSetTensorOriginShape)
set_tensor_const = _status.status(_api.aclSetTensorConst)
set_tensor_place_ment = _status.status(_api.aclSetTensorPlaceMent)

create_data_buffer = _status.value(_api.aclCreateDataBuffer, 0)
destroy_data_buffer = _status.status(_api.aclDestroyDataBuffer)
update_data_buffer = _status.status(_api.aclUpdateDataBuffer)
get_data_buffer_addr = _status.value(_api.aclGetDataBufferAddr, 0)
get_data_buffer_size = get_data_buffer_size_v2 = _status.value(_api.aclGetDataBufferSizeV2, 0)

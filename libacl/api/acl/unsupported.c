/* Calls that are out of scope, but that clients need in order to load. No header declares them.
 * Each ignores its arguments, so one signature serves them all. */
#include "runtime/entry.h"

/* Not ACL_ERROR_RT_FEATURE_NOT_SUPPORT, which PyTorch takes for a warning, and goes on. */
static Status refuse(const char *call, const char *feature) {
    set_current_call(call);
    return FAIL(ACL_ERROR_API_NOT_SUPPORT, "pyacl does not support %s", feature);
}

#define UNSUPPORTED(name, feature)                               \
    __attribute__((visibility("default"))) aclError name(void) { \
        return refuse(#name, feature);                           \
    }

/* For a call that gives an object or a count, and no status. */
#define UNSUPPORTED_GETTER(name, feature)                         \
    __attribute__((visibility("default"))) uintptr_t name(void) { \
        refuse(#name, feature);                                   \
        return 0;                                                 \
    }

static const char MODELS[] = "compiled models (.om files); run the model's operators one by one";
static const char BINARIES[] = "device kernel binaries";
static const char DUMPS[] = "operator dumps";
static const char OVERFLOW_STATUS[] = "the overflow status; look for infinities in the results";
static const char PROFILING[] = "the device profiler";
static const char CONDITIONS[] = "conditional nodes in a graph";
static const char PRINTING[] = "printing a graph to the log; call aclmdlRIDebugJsonPrint";

UNSUPPORTED(aclmdlLoadFromFile, MODELS)
UNSUPPORTED(aclmdlLoadFromMem, MODELS)
UNSUPPORTED(aclmdlUnload, MODELS)
UNSUPPORTED(aclmdlExecute, MODELS)
UNSUPPORTED(aclmdlExecuteAsync, MODELS)
UNSUPPORTED(aclmdlGetDesc, MODELS)
UNSUPPORTED(aclmdlDestroyDesc, MODELS)
UNSUPPORTED(aclmdlGetOutputDims, MODELS)
UNSUPPORTED(aclmdlAddDatasetBuffer, MODELS)
UNSUPPORTED(aclmdlDestroyDataset, MODELS)
UNSUPPORTED_GETTER(aclmdlCreateDesc, MODELS)
UNSUPPORTED_GETTER(aclmdlGetNumInputs, MODELS)
UNSUPPORTED_GETTER(aclmdlGetNumOutputs, MODELS)
UNSUPPORTED_GETTER(aclmdlGetInputSizeByIndex, MODELS)
UNSUPPORTED_GETTER(aclmdlGetOutputSizeByIndex, MODELS)
UNSUPPORTED_GETTER(aclmdlCreateDataset, MODELS)
UNSUPPORTED_GETTER(aclmdlGetDatasetBuffer, MODELS)
UNSUPPORTED_GETTER(aclmdlGetDatasetTensorDesc, MODELS)
UNSUPPORTED(aclrtBinaryLoadFromData, BINARIES)
UNSUPPORTED(aclrtBinaryGetFunction, BINARIES)
UNSUPPORTED(aclrtGetFunctionAddr, BINARIES)
UNSUPPORTED(rtDevBinaryRegister, BINARIES)
UNSUPPORTED(rtFunctionRegister, BINARIES)
UNSUPPORTED(rtGetC2cCtrlAddr, BINARIES)
UNSUPPORTED(rtKernelLaunch, BINARIES)
UNSUPPORTED(aclrtGetStreamOverflowSwitch, OVERFLOW_STATUS)
UNSUPPORTED(aclrtGetOverflowStatus, OVERFLOW_STATUS)
UNSUPPORTED(aclrtResetOverflowStatus, OVERFLOW_STATUS)
UNSUPPORTED(aclmdlInitDump, DUMPS)
UNSUPPORTED(aclmdlSetDump, DUMPS)
UNSUPPORTED(aclmdlFinalizeDump, DUMPS)
UNSUPPORTED(aclmdlRICondHandleCreate, CONDITIONS)
UNSUPPORTED(aclmdlRICondHandleGetCondPtr, CONDITIONS)
UNSUPPORTED(aclmdlRIAddCondTask, CONDITIONS)
UNSUPPORTED(aclmdlRICaptureToModelRIBegin, CONDITIONS)
UNSUPPORTED(aclmdlRIDebugPrint, PRINTING)
UNSUPPORTED(MsprofGetHashId, PROFILING)
UNSUPPORTED(MsprofRegisterCallback, PROFILING)
UNSUPPORTED(MsprofReportAdditionalInfo, PROFILING)
UNSUPPORTED(MsprofReportApi, PROFILING)
UNSUPPORTED(MsprofReportCompactInfo, PROFILING)
UNSUPPORTED(MsprofSysCycleTime, PROFILING)

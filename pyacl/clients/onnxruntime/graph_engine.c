/* Each function ignores its arguments, so no class needs a layout. */
#include "graph_engine.h"

#include "acl/acl_base.h"
#include "reports.h"

#define MESSAGE                                                                          \
    "%s is not supported, because pyacl has no graph engine. Turn onnxruntime's option " \
    "enable_cann_graph off, and it runs node by node: "                                  \
    "providers=[(\"CANNExecutionProvider\", {\"enable_cann_graph\": False})]"

void graph_engine_refuse(const char *call) {
    report_by_throwing(MESSAGE, call);
}

#define EXPORTED(type, function, symbol)                                        \
    __attribute__((visibility("default"))) type function(void) __asm__(symbol); \
    type function(void)

/* These have no status, so they throw. Graph mode begins by making a ge::Graph. */

EXPORTED(void, make_graph, "_ZN2ge5GraphC1EPKc") {
    graph_engine_refuse("ge::Graph");
}

EXPORTED(void, make_string, "_ZN2ge12AscendStringC1EPKc") {
    graph_engine_refuse("ge::AscendString");
}

EXPORTED(int, compare_strings, "_ZNK2ge12AscendStringltERKS0_") {
    graph_engine_refuse("ge::AscendString::operator<");
    return 0;
}

#define UNSUPPORTED(name, symbol)         \
    EXPORTED(aclError, name, symbol) {    \
        report(MESSAGE, "ge::" #name);    \
        return ACL_ERROR_API_NOT_SUPPORT; \
    }

UNSUPPORTED(aclgrphParseONNXFromMem,
            "_ZN2ge23aclgrphParseONNXFromMemEPKcmRKSt3mapINS_12AscendStringES3_St4lessIS3_ESaISt4"
            "pairIKS3_S3_EEERNS_5GraphE")
UNSUPPORTED(aclgrphBuildInitialize,
            "_ZN2ge22aclgrphBuildInitializeERSt3mapINS_12AscendStringES1_St4lessIS1_ESaISt4pairIK"
            "S1_S1_EEE")
UNSUPPORTED(aclgrphBuildModel,
            "_ZN2ge17aclgrphBuildModelERKNS_5GraphERKSt3mapINS_12AscendStringES4_St4lessIS4_ESaIS"
            "t4pairIKS4_S4_EEERNS_15ModelBufferDataE")
UNSUPPORTED(aclgrphSaveModel, "_ZN2ge16aclgrphSaveModelEPKcRKNS_15ModelBufferDataE")

/* The provider calls this as it unloads, in either mode. Nothing was begun, so nothing is left. */
EXPORTED(void, aclgrphBuildFinalize, "_ZN2ge20aclgrphBuildFinalizeEv") {}

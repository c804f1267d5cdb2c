/* The graph engine, which onnxruntime's provider needs in order to load, and uses by default. */
#pragma once

/* Throws, or reports, that `call` is not supported and how to do without it. */
void graph_engine_refuse(const char *call);

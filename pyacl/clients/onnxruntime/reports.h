/* How the adapter for onnxruntime speaks to the user. */
#pragma once

/* Writes "pyacl: " and the text as a line of standard error. */
void report(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Throws the same as a std::runtime_error, which onnxruntime makes the error of the run. In a
 * program without the C++ library it reports that, and returns. */
void report_by_throwing(const char *format, ...) __attribute__((format(printf, 1, 2)));
